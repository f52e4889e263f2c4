// An enum becomes an object and a block that fills it, one call for each member. Each initializer is left where it
// stands, so that references and positions in it work as they do elsewhere.
import type { Erasure } from "./erasure.ts";
import { isVariable, type TsNode, walk } from "./tree.ts";

/** Makes the function that adds a member. A number counts on from the last one, and also maps back to its name. */
const ADDER =
  "(all, last) => (key, value = last + 1) => " +
  '{ all[key] = last = value; if (typeof value !== "string") all[value] = key; return value }';

function variablesIn(members: TsNode[]): Set<string | undefined> {
  const names = new Set<string | undefined>();
  for (const { initializer } of members) {
    if (!initializer) continue;
    walk(initializer, (node, parent) => {
      if (isVariable(node, parent)) names.add(node.name);
      // Going into a nested enum would make this quadratic.
      return node.type !== "TSEnumDeclaration";
    });
  }
  return names;
}

/** `isFirst` is false for a declaration that adds members to an earlier one. */
export function translateEnum(erasure: Erasure, node: TsNode, isFirst: boolean): void {
  const { rewrite } = erasure;
  const { id, members = [] } = node;
  const object = `${rewrite.runtime}_enum${node.start}`;
  const add = `${rewrite.runtime}_add`;
  const referredTo = variablesIn(members);

  // What has to be written before the next initializer, in place of the code from `from` on.
  let from = node.start;
  let text = `const ${isFirst ? `${id?.name} = {}, ` : ""}${object} = ${id?.name};`;
  text += `{ const ${add} = (${ADDER})(${object}, -1);`;
  for (const member of members) {
    const key = member.id as TsNode;
    if (key.name !== undefined && referredTo.has(key.name)) text += `const ${key.name} = `;
    text += `${add}(${key.name === undefined ? erasure.text(key) : JSON.stringify(key.name)}`;
    if (member.initializer) {
      const afterEquals = erasure.nextToken(key.end) + 1;
      rewrite.splice({ start: from, end: afterEquals }, `${text},`);
      [from, text] = [member.end, ""];
    }
    text += ");";
  }
  rewrite.splice({ start: from, end: node.end }, `${text} }`);
}
