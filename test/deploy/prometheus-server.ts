import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT } from "../harness/fnq.ts";
import { type Cleanup, freePort } from "../harness/processes.ts";
import { answers, read, startServer } from "./tools.ts";

type Job = "fnq-api" | "fnq-worker";

/** A real Prometheus with the configuration of monitoring/, but quicker, and with files in place of Docker's DNS. */
export class PrometheusServer {
  readonly #url: string;
  readonly #dir: string;

  static async start(cleanup: Cleanup): Promise<PrometheusServer> {
    const [dir, address] = [cleanup.tempDir(), `127.0.0.1:${await freePort()}`];
    const shipped = parse(read("monitoring/prometheus.yml")) as {
      rule_files: string[];
      scrape_configs: { job_name: Job }[];
    };
    const config = {
      global: { scrape_interval: "1s", evaluation_interval: "1s" },
      rule_files: shipped.rule_files.map((file) => join(ROOT, "monitoring", file)),
      scrape_configs: shipped.scrape_configs.map((job) => ({
        ...job,
        dns_sd_configs: undefined,
        file_sd_configs: [{ files: [`${job.job_name}.json`], refresh_interval: "1s" }],
      })),
    };
    writeFileSync(join(dir, "prometheus.yml"), JSON.stringify(config));
    const command = [
      "prometheus",
      "--config.file=prometheus.yml",
      "--storage.tsdb.path=data",
      `--web.listen-address=${address}`,
    ];
    await startServer(cleanup, command, answers(`http://${address}/-/ready`), { cwd: dir });
    return new PrometheusServer(`http://${address}`, dir);
  }

  private constructor(url: string, dir: string) {
    this.#url = url;
    this.#dir = dir;
  }

  setTargets(job: Job, processes: { url: string }[]): void {
    const draft = join(this.#dir, "draft");
    writeFileSync(draft, JSON.stringify([{ targets: processes.map(({ url }) => new URL(url).host) }]));
    renameSync(draft, join(this.#dir, `${job}.json`));
  }

  /** The value of each series, now. */
  async query(query: string): Promise<number[]> {
    const { result } = await this.get<{ result: { value: [number, string] }[] }>(
      `query?${new URLSearchParams({ query })}`,
    );
    return result.map(({ value }) => Number(value[1]));
  }

  async get<Data>(path: string): Promise<Data> {
    const { data, error } = (await (await fetch(`${this.#url}/api/v1/${path}`)).json()) as {
      data: Data;
      error?: string;
    };
    if (error) throw new Error(`${error}: ${decodeURIComponent(path)}`);
    return data;
  }
}
