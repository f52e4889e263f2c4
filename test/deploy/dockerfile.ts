// Replays the Dockerfile with no container engine. Each stage is a folder, and this machine stands in for its base image.
import { cpSync, mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../harness/fnq.ts";
import type { Cleanup } from "../harness/processes.ts";
import { read, tool } from "./tools.ts";

export interface Stage {
  root: string;
  workdir: string;
  env: Record<string, string>;
  user?: string;
  entrypoint: string[];
  healthcheck: string[];
}

const meaningfulLines = (text: string): string[] =>
  text
    .replaceAll("\\\n", "")
    .split("\n")
    .filter((line) => line.trim() && !line.startsWith("#"));

/** The last pattern of .dockerignore that matches decides. */
function ignoredBy(patterns: string[], path: string): boolean {
  const last = patterns.findLast((pattern) => {
    const parts = pattern.replace(/^!/, "").replaceAll(".", "\\.").split("**/");
    return new RegExp(`^${parts.map((part) => part.replaceAll("*", "[^/]*")).join("(?:.*/)?")}$`).test(path);
  });
  return last !== undefined && !last.startsWith("!");
}

function copy(stages: Map<string, Stage>, { workdir }: Stage, args: string): void {
  const [, stage, from = "", to = ""] = /^(?:--from=(\S+) )?(\S+) (\S+)$/.exec(args) ?? [];
  const patterns = meaningfulLines(read(".dockerignore"));
  const source = stage ? stages.get(stage)?.root : ROOT;
  if (!source) throw new Error(`There is no stage ${stage}.`);
  cpSync(join(source, from), join(workdir, to), {
    recursive: true,
    verbatimSymlinks: true,
    filter: (path) => stage !== undefined || path === ROOT || !ignoredBy(patterns, relative(ROOT, path)),
  });
}

/** Resolves to the last stage. */
export async function replayDockerfile(cleanup: Cleanup): Promise<Stage> {
  // Without what `npm run` adds, which would point npm and its scripts back at the checkout.
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_ENV$|INIT_CWD$)/.test(name))),
    PATH: process.env.PATH?.split(":")
      .filter((folder) => !folder.includes("node_modules"))
      .join(":"),
  };
  const stages = new Map<string, Stage>();
  let stage: Stage | undefined;
  for (const line of meaningfulLines(read("Dockerfile"))) {
    const [, instruction, args = ""] = /^(\w+) (.*)$/.exec(line) ?? [];
    if (instruction === "FROM") {
      const root = cleanup.tempDir();
      stage = { root, workdir: root, env: {}, entrypoint: [], healthcheck: [] };
      stages.set(args.split(" AS ")[1] ?? "", stage);
    }
    if (!stage) continue;
    switch (instruction) {
      case "WORKDIR":
        mkdirSync((stage.workdir = join(stage.root, args)), { recursive: true });
        break;
      case "COPY":
        copy(stages, stage, args);
        break;
      case "RUN":
        // Debian's packages would go into this machine, not into the folder.
        if (!args.startsWith("apt-get"))
          await tool(["sh", "-c", args], { cwd: stage.workdir, env: { ...env, ...stage.env } });
        break;
      case "ENV":
        Object.assign(stage.env, Object.fromEntries(args.split(" ").map((pair) => pair.split("="))));
        break;
      case "USER":
        stage.user = args;
        break;
      case "ENTRYPOINT":
        stage.entrypoint = JSON.parse(args) as string[];
        break;
      case "HEALTHCHECK":
        stage.healthcheck = JSON.parse(args.slice(args.indexOf("["))) as string[];
        break;
      default:
        if (!["FROM", "EXPOSE", "CMD"].includes(instruction ?? "")) throw new Error(`Cannot replay: ${line}`);
    }
  }
  if (!stage) throw new Error("The Dockerfile has no stage.");
  return stage;
}
