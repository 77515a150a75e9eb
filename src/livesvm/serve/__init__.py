"""A prediction service over a table model. It needs the `serve` extra."""

import gc
import sys
import warnings
from ipaddress import ip_address
from pathlib import Path

from livesvm._extras import needs_extra
from livesvm.limits import MOST_SHUTDOWN_SECONDS
from livesvm.notes import TableWarning

with needs_extra("serve"):
    import uvicorn

    from livesvm.serve.app import create_app
    from livesvm.serve.service import Service

_SWITCH_SECONDS = 2e-4  # a prediction gives up the GIL many times, and waits this long for it during a slow change


def serve(
    model_path: Path, host: str = "127.0.0.1", port: int = 8000, token: str | None = None, log: bool = False
) -> None:
    """Run until interrupted. On an address other than loopback, a token is required.

    With `log`, the rows sent to /predict are kept to wait for their results, unless a request says otherwise.
    """
    if not (is_local := _is_loopback(host)) and not token:
        raise ValueError(f"{host!r} can be reached from other machines, so it needs a token. Set LIVESVM_TOKEN.")
    app = create_app(Service(model_path), token, own_host=host if is_local else None, log=log)
    gc.freeze()  # a sweep of all that has been imported would stop every request for a tenth of a second
    sys.setswitchinterval(_SWITCH_SECONDS)
    with warnings.catch_warnings(action="ignore", category=TableWarning):  # the answers carry the notes
        # One process holds the model. Unless told so, uvicorn takes the number from WEB_CONCURRENCY.
        uvicorn.run(
            app, host=host, port=port, access_log=False, workers=1, timeout_graceful_shutdown=MOST_SHUTDOWN_SECONDS
        )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
