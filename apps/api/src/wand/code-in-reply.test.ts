import * as fc from "fast-check";
import { expect, test } from "vitest";
import { codeInReply } from "./code-in-reply.ts";
import { fenced } from "./messages.ts";

test.each([
  ["\nreturn 1\n", "return 1"],
  ["```\r\nreturn 1\r\n```", "return 1"],
  ["```js\nreturn 1", "return 1"],
  ["<think>\n```js\nno\n```\n</think>\n~~~ts\nreturn 1\n~~~", "return 1"],
  ["Given\n```json\n{}\n```\nuse\n```js\nreturn 1\n```\nso:\n```js\nf()\n```", "return 1"],
  ["1. Code:\n   ```python\n   if a:\n       return 1\n   ```", "if a:\n    return 1"],
  ['```python\nreturn """\n```sql\nx\n```\n"""\n```', 'return """\n```sql\nx\n```\n"""'],
])("the code in %j", (reply, code) => expect(codeInReply(reply)).toBe(code));

test("any code comes back out of its fence", () => {
  const codes = fc.string({ unit: fc.constantFrom("`", "```", "~~~", "\n", " ", "js") });
  fc.assert(
    fc.property(codes, (code) => codeInReply(fenced(code, "python")) === code),
    { seed: 1, numRuns: 1000 },
  );
});
