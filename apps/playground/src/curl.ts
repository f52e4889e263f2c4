import type { RunRequest } from "@fnq/client";

const quoted = (word: string): string => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/**
 * A command for a POSIX shell, which reads the key from the environment. The body is a quoted here-document:
 * nothing in it is expanded, no limit on arguments applies, and no line of JSON can be the bare word that ends it.
 */
export function curlCommand(url: URL, request: RunRequest, needsKey: boolean): string {
  const words = [
    `curl -sS ${quoted(url.href)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $FNQ_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    "--data-binary @- <<'JSON'",
  ];
  return `${words.join(" \\\n  ")}\n${JSON.stringify(request, null, 2)}\nJSON\n`;
}
