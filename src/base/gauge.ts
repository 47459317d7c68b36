import { Gauge, type Registry } from "prom-client";

export type Sample = [labels: Record<string, string>, value: number];

type AddGauge = (name: string, help: string, labelNames: string[], samples: () => Sample[]) => void;

/** Adds gauges whose series are rebuilt at each scrape, so that those of what has recovered or gone do not linger. */
export function gaugesIn(registry: Registry, prefix = ""): AddGauge {
  return (name, help, labelNames, samples) => {
    new Gauge({
      name: prefix + name,
      help,
      labelNames,
      registers: [registry],
      collect(): void {
        this.reset();
        // A reset leaves a gauge without labels at 0, which is not the same as having no sample.
        this.remove({});
        for (const [labels, value] of samples()) this.set(labels, value);
      },
    });
  };
}
