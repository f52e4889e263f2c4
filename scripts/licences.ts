import { globSync, readdirSync, readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { dirname, join } from "node:path";

interface Manifest {
  name: string;
  version: string;
  license?: string;
  dependencies?: Record<string, string>;
}

const read = (path: string): Manifest => JSON.parse(readFileSync(path, "utf8")) as Manifest;

function notice(manifestPath: string): string {
  const { name, version, license } = read(manifestPath);
  const folder = dirname(manifestPath);
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

/** The licences of all that the workspaces depend on and that npm does not install itself, as `installed` are. */
export function thirdPartyLicences(root: string, installed: string[]): string {
  const workspaces = globSync(join(root, "{apps,packages}/*/package.json"));
  // A set that grows while it is walked.
  const manifests = new Set(workspaces);
  for (const path of manifests) {
    for (const name of Object.keys(read(path).dependencies ?? {})) {
      if (name.startsWith("@fnq/") || name.startsWith("@types/") || installed.includes(name)) continue;
      const found = findPackageJSON(name, path);
      if (found) manifests.add(found);
    }
  }
  const notices = [...manifests].slice(workspaces.length).map(notice).sort();
  return `${["This package bundles the following software.", ...notices].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
