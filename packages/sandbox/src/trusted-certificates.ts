import { existsSync } from "node:fs";

const VARIABLES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"];

/**
 * Where the worker is told to trust a private authority, its sandboxes do too, as they use the worker's network.
 * Gives the files to put under a sandbox's `root`, and the variables that name them there.
 */
export function trustedCertificates(root: string): {
  files: { from: string; to: string }[];
  environment: Record<string, string>;
} {
  const files = VARIABLES.flatMap((name) => {
    const from = process.env[name];
    return from && existsSync(from) ? [{ name, from, to: `${root}/trust/${name}.pem` }] : [];
  });
  return { files, environment: Object.fromEntries(files.map(({ name, to }) => [name, to])) };
}
