/** The options by which a plain `apply` shapes the plan that it makes. The apply of a saved plan has no use for them. */
import { posix } from "node:path";

const OPTION =
  /^--?(var-file|var|target|target-file|exclude|exclude-file|replace|refresh|refresh-only|destroy)(?:=(.*))?$/s;
const TAKES_NO_VALUE = ["refresh", "refresh-only", "destroy"];

/** Whether a variable chooses the cluster or the Vault that a provider reaches. */
export function namesServer(variable: string): boolean {
  return /^(KUBE_?CONFIG(_PATHS?)?|KUBE_(CTX(_CLUSTER)?|HOST)|VAULT_(ADDR|NAMESPACE))$/.test(variable);
}

/** Each in one spelling, and with no variable's value: `-var name`, `-var-file prod.tfvars`, `-target a.b`. */
export function planningOptions(words: string[]): string[] {
  return words.flatMap((word, index) => {
    const variable = /^TF_VAR_(.+)/.exec(word)?.[1];
    if (variable) return [`-var ${variable}`];
    if (namesServer(word)) return [word];
    const [, name, inline] = OPTION.exec(word) ?? [];
    if (name === undefined || (name === "refresh" && inline !== "false")) return [];
    if (TAKES_NO_VALUE.includes(name)) return [name === "refresh" ? "-refresh=false" : `-${name}`];
    const value = inline ?? words[index + 1] ?? "";
    return [
      `-${name} ${name === "var" ? value.split("=")[0] : name.endsWith("-file") ? posix.basename(value) : value}`,
    ];
  });
}
