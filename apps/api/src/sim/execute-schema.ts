import { LANGUAGES } from "@fnq/protocol";
import { dictionary, identifier } from "@fnq/protocol/schema";
import { z } from "zod";

/** Sim sends `null` or an empty string for what they lack. */
const name = z.union([identifier, z.literal("")]).nullish();

const workflowVariable = z.object({
  name: z.string().nullish(),
  type: z.string().nullish(),
  value: z.unknown().optional(),
});
export type WorkflowVariable = z.output<typeof workflowVariable>;

/** The request that Sim and Zelaxy send. They have many more fields, which are ignored. */
export const executeRequestSchema = z.looseObject({
  code: z.string().describe("The function. Both reference syntaxes work."),
  sourceCode: z.string().nullish().describe("The code as its author typed it. Errors quote its lines."),
  language: z
    .enum(LANGUAGES, "must be javascript, typescript or python, as fnq runs no shell or other language")
    .nullish()
    .describe("`javascript` by default."),
  timeout: z
    .union([z.number().nonnegative(), z.string().regex(/^\d*$/)], "must be a number of milliseconds")
    .nullish()
    .describe("In milliseconds, with no floor. Zero stands for the profile's default."),
  params: dictionary().nullish().describe("Reaches the code as `params`."),
  envVars: dictionary(z.string()).nullish().describe("Variables by name. All are masked."),
  secretScope: z.enum(["all", "selected"]).nullish().describe("`selected` narrows `envVars` to `mountedSecrets`."),
  mountedSecrets: z.array(z.string()).nullish(),
  blockData: dictionary().nullish().describe("Upstream outputs by block id."),
  blockNameMapping: dictionary(z.string()).nullish().describe("Block ids by name."),
  workflowVariables: dictionary(workflowVariable).nullish().describe("By id. Each is read as `<variable.name>`."),
  contextVariables: dictionary().nullish().describe("Each becomes a global."),
  isCustomTool: z.boolean().nullish().describe("Each param becomes a global too."),
  executionId: name.describe("The workflow."),
  workspaceId: name.describe("The tenant."),
});

/** A custom tool has these in `params._context` instead. */
export const toolContextSchema = executeRequestSchema.pick({ executionId: true, workspaceId: true });

export type ExecuteFields = z.output<typeof executeRequestSchema>;
