import { type Command, Option } from "commander";

const FLAGS: [name: string, value: string, description: string][] = [
  ["isolation", "how", "where pull requests are planned: bubblewrap (the default), job, or none for no isolation"],
  ["kubeconfig", "file", "a kubeconfig that only reads, for plans under bubblewrap"],
  ["files", "paths", "what else plans may read, separated by commas: absolute paths, or untracked files of the clone"],
  ["ports", "ports", "more loopback ports that plans under bubblewrap may reach, separated by commas"],
  ["namespace", "name", "plan in Jobs, in this namespace of their own"],
  ["service-account", "name", "the account of those Jobs; by default holdfast-plan"],
  ["pod-template", "json", "additions to their pods, in the shape of jobs.podTemplate"],
  ["timeout", "duration", "how long the plans of one pull request may take; by default 1h"],
];

/** The daemon's flags for plans of pull requests, which `doctor` takes too. */
export function isolationFlags(command: Command): Command {
  for (const [name, value, description] of FLAGS) {
    const variable = `HOLDFAST_PLAN_${name.toUpperCase().replace("-", "_")}`;
    command.addOption(new Option(`--plan-${name} <${value}>`, description).env(variable));
  }
  return command;
}
