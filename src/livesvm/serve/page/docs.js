// Swagger UI. The routes are shown to anyone, and the model's columns once the token is given.

import { authorization, get } from "./api.js";
import { byId } from "./dom.js";
import { askForToken } from "./signin.js";

const swagger = SwaggerUIBundle({
  domNode: byId("swagger"),
  validatorUrl: null, // or it would send the description to a public validator
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
});

async function describe() {
  const description = await get("openapi.json");
  swagger.specActions.updateSpec(JSON.stringify(description));
  return description;
}

const { components } = await describe();
if (!components.schemas.InputRow) {
  await askForToken("Enter it to see this model's columns and to try the routes.");
  await describe();
}
