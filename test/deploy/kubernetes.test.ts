import { readdirSync } from "node:fs";
import { join } from "node:path";
import { readSettings, settingsSchema } from "@fnq/settings";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../harness/fnq.ts";
import { Cleanup } from "../harness/processes.ts";
import { type Kubectl, startKubeApiserver } from "./kube-apiserver.ts";
import { read, tool } from "./tools.ts";

interface PodSpec {
  terminationGracePeriodSeconds: number;
  containers: { image: string; args: string[]; resources: { limits: { memory: string } } }[];
}

interface Resource {
  kind: string;
  metadata: { name: string };
  data?: Record<string, string>;
  spec?: { template?: { metadata: { annotations?: object }; spec: PodSpec }; volumeClaimTemplates?: Resource[] };
}

const cleanup = new Cleanup();
let kubectl: Kubectl;

const accept = (manifests: string): Promise<string> =>
  kubectl(["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"], manifests);

const pod = (name: string, spec: object): string =>
  JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name, namespace: "fnq" }, spec });

const megabytes = (size = ""): number => Number.parseInt(size) * (/g/i.test(size) ? 1024 : 1);
const limitMb = (spec?: PodSpec): number => megabytes(spec?.containers[0]?.resources.limits.memory);

beforeAll(async () => {
  kubectl = await startKubeApiserver(cleanup);
  await kubectl(["apply", "--filename", "k8s/base/namespace.yaml"]);
}, 120_000);
afterAll(() => cleanup.close());

test("the server refuses an unknown field, and a pod that is not restricted", async () => {
  const containers = [{ name: "a", image: "a" }];
  await expect(accept(pod("a", { containers, typo: 1 }))).rejects.toThrow('unknown field "spec.typo"');
  await expect(accept(pod("a", { containers }))).rejects.toThrow('violates PodSecurity "restricted');
});

describe.each(readdirSync(join(ROOT, "k8s/overlays")))("the %s overlay", (overlay) => {
  let manifests: string;
  let resources: Resource[];

  beforeAll(async () => {
    manifests = await tool(["kubectl", "kustomize", `k8s/overlays/${overlay}`]);
    resources = parseAllDocuments(manifests).map((document) => document.toJS() as Resource);
  });

  test("is accepted whole, with no warning", async () => {
    expect((await accept(manifests)).trim().split("\n")).toHaveLength(resources.length);
  });

  // The level is enforced on pods, and only warned of on what makes them.
  test("makes pods that are admitted", async () => {
    const workloads = resources.filter(({ spec }) => spec?.template);
    expect(workloads.length).toBeGreaterThanOrEqual(2);
    for (const { metadata, spec } of workloads) {
      const claims = spec?.volumeClaimTemplates?.map(({ metadata: { name } }) => ({
        name,
        persistentVolumeClaim: { claimName: name },
      }));
      expect(await accept(pod(metadata.name, { volumes: claims, ...spec?.template?.spec }))).toContain("created");
    }
  });

  test("has real settings, which its grace periods and memory limit match", () => {
    const given = resources.find(({ kind }) => kind === "ConfigMap")?.data ?? {};
    const settings = readSettings(given);
    const [api, worker] = ["fnq-api", "fnq-worker"].map(
      (name) =>
        resources.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === name)?.spec?.template?.spec,
    );

    expect(Object.keys(settingsSchema.shape)).toEqual(expect.arrayContaining(Object.keys(given)));
    for (const spec of [api, worker]) {
      expect(spec?.terminationGracePeriodSeconds).toBe(settings.EXECUTION_TIMEOUT_MAX + 30);
      expect(spec?.containers[0]?.image).toBe(
        `fnq:${(JSON.parse(read("package.json")) as { version: string }).version}`,
      );
    }
    expect(limitMb(api)).toBeGreaterThan(1024);
    // The worker finds its container's limit by itself, and gives 70% of it to runners.
    expect(given).not.toHaveProperty("WORKER_MEMORY_MB");
    expect(0.7 * limitMb(worker)).toBeGreaterThan(settings.RUNNER_PROCESSES * settings.RUNNER_MEMORY_MB);
  });

  test("lets the cluster autoscaler remove the nodes of APIs and workers", () => {
    const pods = resources.filter(({ kind }) => kind === "Deployment").map(({ spec }) => spec?.template?.metadata);
    const evictable = { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" } };
    expect(pods).toMatchObject([evictable, evictable]);
  });

  test.runIf(overlay === "trial")("gives Redis twice its maxmemory", () => {
    const redis = resources.find(({ kind }) => kind === "StatefulSet")?.spec?.template?.spec;
    const args = redis?.containers[0]?.args ?? [];
    expect(limitMb(redis)).toBe(2 * megabytes(args[args.indexOf("--maxmemory") + 1]));
  });

  test("has one autoscaler", () => {
    expect(resources.filter(({ kind }) => ["ScaledObject", "HorizontalPodAutoscaler"].includes(kind))).toHaveLength(1);
  });
});
