// By default Swagger UI asks another host to validate the document.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#swagger", validatorUrl: null, deepLinking: true, defaultModelsExpandDepth: 0 });
