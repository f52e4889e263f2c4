import type { Draft } from "../draft.ts";
import agent from "./agent.fn.js";
import python from "./python.fn.py";
import tool from "./tool.fn.js";
import workflow from "./workflow.fn.js";

const plain = { profile: "workflow", language: "javascript", timeout: "", packages: "" } as const;

export const SAMPLES = {
  Workflow: {
    ...plain,
    code: workflow,
    inputs: {
      params: `{ "reviewAbove": 500 }`,
      blocks: `{ "shop": {
  "currency": "EUR",
  "orders": [
    { "id": "A-17", "paid": true,
      "region": "north", "total": 120 },
    { "id": "A-18", "paid": false,
      "region": "south", "total": 75 },
    { "id": "A-19", "paid": true,
      "region": "south", "total": 840 }
  ]
} }`,
      env: `{\n  "TOKEN": "not-a-secret"\n}`,
    },
  },
  Tool: {
    ...plain,
    profile: "tool",
    code: tool,
    inputs: {
      params: `{ "event": "invoice.paid" }`,
      blocks: `{\n  "billing": {\n    "invoice": { "id": 2041, "total": 99 }\n  }\n}`,
      env: `{\n  "HMAC_KEY": "not-a-secret"\n}`,
    },
  },
  Agent: {
    ...plain,
    profile: "agent",
    code: agent,
    inputs: {
      params: `{ "cart": [
  { "item": "Notebook",
    "price": 4.5, "quantity": 3 },
  { "item": "Fountain pen",
    "price": 28, "quantity": 1 }
] }`,
      context: `{\n  "locale": "en-GB",\n  "currency": "GBP"\n}`,
    },
  },
  Python: {
    ...plain,
    language: "python",
    code: python,
    inputs: {
      params: `{ "factor": 3 }`,
      blocks: `{\n  "probe": {\n    "latenciesMs": [41, 38, 44, 212, 40]\n  }\n}`,
    },
  },
} satisfies Record<string, Draft>;
