// validatorUrl would send the schema to another host.
SwaggerUIBundle({ url: document.currentScript.dataset.schema, dom_id: "#swagger-ui", validatorUrl: null });
