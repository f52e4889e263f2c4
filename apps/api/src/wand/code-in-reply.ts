const FENCE_LINE = /^( *)(`{3,}|~{3,}) ?([\w+-]*)[ \t]*$/;
const CODE_LABEL = /^(?:m?js|javascript|ts|typescript|py|python3?|node)$/i;

interface CodeBlock {
  label: string;
  lines: string[];
}

/** Models nest fences of one length, which Markdown does not allow. So a labelled fence inside a block opens another. */
function codeBlocks(markdown: string): CodeBlock[] {
  const blocks: CodeBlock[] = [];
  let open: { fence: string; indent: RegExp; depth: number } | undefined;
  for (const line of markdown.split(/\r?\n/)) {
    const [, spaces = "", fence = "", label = ""] = FENCE_LINE.exec(line) ?? [];
    if (open) {
      if (fence.startsWith(open.fence)) open.depth += label ? 1 : -1;
      if (open.depth === 0) open = undefined;
      else blocks.at(-1)?.lines.push(line.replace(open.indent, ""));
    } else if (fence) {
      open = { fence, indent: new RegExp(`^ {0,${spaces.length}}`), depth: 1 };
      blocks.push({ label, lines: [] });
    }
  }
  return blocks;
}

/** The code in a model's reply, which may have its reasoning first, and prose and other blocks around the code. */
export function codeInReply(reply: string): string {
  const answer = reply.replace(/^\s*<think>.*?<\/think>/s, "").replace(/^\uFEFF/, "");
  const blocks = codeBlocks(answer);
  const block = blocks.find(({ label }) => CODE_LABEL.test(label)) ?? blocks[0];
  return block ? block.lines.join("\n") : answer.trim();
}
