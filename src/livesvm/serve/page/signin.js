// The form that asks for the token.

import { get, keepToken } from "./api.js";
import { byId, element, problem, show } from "./dom.js";

// Resolves once the service has accepted a token.
export function askForToken(purpose) {
  const token = element("input", { type: "password", required: true, autocomplete: "off" });
  const outcome = element("div");
  const form = element(
    "form",
    { className: "sign-in" },
    element("h2", {}, "This service needs its token"),
    element("p", {}, purpose),
    element("label", {}, "Token", token),
    element("button", { className: "primary" }, "Open"),
    outcome,
  );
  show(byId("sign-in"), form);
  token.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      keepToken(token.value.trim());
      try {
        await get("history", { last: 1 });
        form.remove();
        resolve();
      } catch (error) {
        show(outcome, problem(error.status === 401 ? "That is not the token." : error.message));
      }
    };
  });
}
