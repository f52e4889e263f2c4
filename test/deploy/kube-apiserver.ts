import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Cleanup, freePort } from "../harness/processes.ts";
import { answers, startServer, tool } from "./tools.ts";

export type Kubectl = (args: string[], input?: string) => Promise<string>;

/** The operators' kinds. Their real definitions come in no package, so these take any `spec`. */
const STAND_INS = [
  ["keda.sh", "v1alpha1", "ScaledObject"],
  ["monitoring.coreos.com", "v1", "PodMonitor"],
  ["monitoring.coreos.com", "v1", "PrometheusRule"],
].map(([group, name, kind = ""]) => {
  const plural = `${kind.toLowerCase()}s`;
  const spec = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema }],
    },
  };
});

/**
 * A real API server and etcd on loopback, with no nodes or controllers.
 * `TEST_CRDS` may name a folder of the real definitions of KEDA and the Prometheus Operator.
 */
export async function startKubeApiserver(cleanup: Cleanup): Promise<Kubectl> {
  const dir = cleanup.tempDir();
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const etcdFlags = {
    "data-dir": join(dir, "etcd"),
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  };
  await startServer(cleanup, ["etcd", ...flags(etcdFlags)], answers(`${etcd}/health`));

  const [port, token, key, tokens] = [await freePort(), randomUUID(), join(dir, "key.pem"), join(dir, "tokens.csv")];
  writeFileSync(
    key,
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" }),
  );
  writeFileSync(tokens, `${token},admin,admin,system:masters\n`);
  const client = flags({
    server: `https://127.0.0.1:${port}`,
    token,
    "certificate-authority": join(dir, "apiserver.crt"),
  });
  // With a home of its own, kubectl knows of no other cluster.
  const kubectl: Kubectl = (args, input) =>
    tool(["kubectl", ...client, ...args], { input, env: { PATH: process.env.PATH, HOME: dir } });

  const serverFlags = {
    "etcd-servers": etcd,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": port,
    "cert-dir": dir,
    "token-auth-file": tokens,
    "service-account-issuer": "https://localhost",
    "service-account-key-file": key,
    "service-account-signing-key-file": key,
    "service-cluster-ip-range": "10.96.0.0/24",
    "endpoint-reconciler-type": "none",
    // No controller is there to make a namespace's default account.
    "disable-admission-plugins": "ServiceAccount",
  };
  await startServer(cleanup, ["kube-apiserver", ...flags(serverFlags)], () => kubectl(["get", "--raw", "/readyz"]));

  const standIns = JSON.stringify({ apiVersion: "v1", kind: "List", items: STAND_INS });
  await kubectl(["create", "--filename", process.env.TEST_CRDS ?? "-"], standIns);
  await kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
  return kubectl;
}

function flags(values: Record<string, string | number>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}
