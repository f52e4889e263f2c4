import type { RunRequest } from "@fnq/client";

const quoted = (word: string): string => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/**
 * A command for a POSIX shell, which reads the key from the environment and says so if it is not there. The body is
 * a quoted here-document: nothing in it is expanded, no limit on arguments applies, and no line of JSON can end it.
 */
export function curlCommand(url: URL, request: RunRequest, needsKey: boolean): string {
  const words = [
    `curl -sS ${quoted(url.href)}`,
    ...(needsKey ? ['-H "Authorization: Bearer ${FNQ_API_KEY:?set it to your API key}"'] : []),
    "-H 'Content-Type: application/json'",
    "--data-binary @- <<'JSON'",
  ];
  return `${words.join(" \\\n  ")}\n${JSON.stringify(request, null, 2)}\nJSON\n`;
}
