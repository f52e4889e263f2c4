// Double braces name a variable, a param or a block.
const { createHmac } = require("crypto");

const body = JSON.stringify({ event: {{event}}, invoice: {{billing.invoice}} });
const signature = createHmac("sha256", {{HMAC_KEY}}).update(body).digest("hex");
console.log(`Signed ${Buffer.byteLength(body)} bytes`);

return { body, headers: { "X-Signature": `sha256=${signature}` } };
