/** Drafts the settings that give a fleet the stacks and the order that it has under Atlantis. */
import { posix } from "node:path";
import { groupBy } from "../../base/group-by.ts";
import { shellCommand } from "../../base/words.ts";
import { isConstraint } from "../../engine/versions/constraint.ts";
import type { Tree } from "../../git/tree.ts";
import { isModuleFile } from "../../hcl/module-files.ts";
import { assignedIn } from "../environment-files.ts";
import { globMatcher, isGlob, matchesDirectory, normalPath } from "../globs.ts";
import { automaticVarFiles, UNIT_FILES } from "../inputs/file-names.ts";
import type { StackKeys } from "../settings/schema.ts";
import { DEPLOYMENT_NAME, stackId } from "../stack-id.ts";
import type { AtlantisFile, Project } from "./atlantis-file.ts";
import { carry } from "./atlantis-workflow.ts";
import type { Draft, Entry, Note } from "./draft.ts";

export interface Imported extends Draft {
  /** Those of its projects. */
  directories: string[];
  /** Whether Atlantis would run a directory that is no project. */
  discovers(directory: string): boolean;
}

/** A project as a stack. */
interface Placed {
  project: Project;
  deployment: string | undefined;
  id: string;
}

const PROJECT_KEYS =
  /^(dir|name|workspace|workflow|branch|terraform_(version|distribution)|execution_order_group|depends_on|autoplan)$/;
const FILE_KEYS = /^(version|projects|workflows|autodiscover|parallel_(plan|apply)|allowed_regexp_prefixes)$/;
/** Holdfast finds these by itself, and exactly. */
const CODE = /\.(tf|tofu|hcl|tfvars|tfbackend)(\.json)?$/;

export function importAtlantis(tree: Tree, file: AtlantisFile): Imported {
  const { name, config } = file;
  const notes: Note[] = [];
  const projects = config.projects.flatMap((one) => located(tree, one, notes));
  const byDirectory = groupBy(projects, ({ dir }) => dir);
  const placed = [...byDirectory.values()].flatMap(place);
  const entries = new Map<string, Entry>();
  const groups = orderGroups(placed);
  for (const one of placed) {
    const { project, deployment, id } = one;
    const note = (text: string): unknown => notes.push({ about: id, text });
    const keys = withoutEmpty({
      ...keysOf(tree, file, project, note),
      inputs: inputsOf(tree, project, note),
      dependsOn: dependenciesOf(one, placed, groups, note),
    });
    const { deployments } = entries.get(project.dir) ?? {};
    const own = deployment === undefined ? keys : { deployments: { ...deployments, [deployment]: keys } };
    if (Object.keys(own).length > 0) entries.set(project.dir, { match: project.dir, ...own });
  }
  const others = Object.keys(config).filter((key) => !FILE_KEYS.test(key) && config[key] !== "false");
  if (others.length > 0) notes.push({ about: name, text: `not carried over: ${others.join(", ")}` });
  const { mode = "auto", ignore_paths: ignored = [] } = config.autodiscover ?? {};
  const discovers = mode === "enabled" || (mode === "auto" && config.projects.length === 0);
  return {
    // A stack's own `dependsOn` comes later, and takes the place of its group's.
    entries: [
      ...groups.slice(1).map((match, index) => ({ match, dependsOn: groups[index] ?? [] })),
      ...entries.values(),
    ],
    notes,
    directories: [...byDirectory.keys()],
    discovers: (directory) => discovers && !matchesDirectory(ignored, directory),
  };
}

/** One project for each directory with code that `dir` fits. */
function located(tree: Tree, project: Project, notes: Note[]): Project[] {
  const dir = normalPath(project.dir);
  const isCode = (name: string): boolean => isModuleFile(name) || UNIT_FILES.includes(name);
  const fitting = isGlob(dir) ? tree.files().map(posix.dirname).filter(globMatcher(dir)) : [dir];
  const found = [...new Set(fitting)].filter(
    (one) => !/^(\.\.(\/|$)|\/)/.test(one) && tree.entry(one)?.type === "directory" && tree.children(one).some(isCode),
  );
  if (found.length === 0) notes.push({ about: dir, text: "left out, since there is no root module or unit there" });
  return found.map((one) => ({ ...project, dir: one }));
}

/** Projects that share a directory are its deployments, named for their workspaces or else for themselves. */
function place(projects: Project[]): Placed[] {
  const workspaces = projects.map(({ workspace }) => workspace);
  const taken = new Set<string>();
  return projects.map((project) => {
    const { dir: directory, workspace, name = workspace } = project;
    if (projects.length === 1) return { project, deployment: undefined, id: directory };
    const wanted = new Set(workspaces).size === projects.length ? workspace : withoutDirectory(name, directory);
    const stem = wanted.replace(/[^\p{L}\p{M}\p{N}_.-]+/gu, "-").slice(0, 56);
    const first = DEPLOYMENT_NAME.test(stem) ? stem : `project${stem}`;
    let deployment = first;
    for (let number = 2; taken.has(deployment); number++) deployment = `${first}-${number}`;
    taken.add(deployment);
    return { project, deployment, id: stackId({ directory, deployment }) };
  });
}

/** `staging` for the project `app-staging` in `stacks/app`. */
function withoutDirectory(name: string, directory: string): string {
  const repeated = new Set(directory.split(/[/_.-]/));
  const parts = name.split(/[/_.-]/).filter((part) => !repeated.has(part));
  return parts.length > 0 ? parts.join("-") : name;
}

function keysOf(tree: Tree, { name, config }: AtlantisFile, project: Project, note: (text: string) => void): StackKeys {
  const { dir, workflow, branch, terraform_distribution: distribution } = project;
  const steps = workflow === undefined ? undefined : config.workflows[workflow];
  if (workflow !== undefined && !steps)
    note(`its workflow ${workflow} is not in ${name}. Copy its var and backend files from the server's settings`);
  const { workspace, engine, backendConfig, variables, env, envFrom, dropped, ...carried } = carry(project, steps);
  const implied = `env/${project.workspace}.tfvars`;
  const addsImplied = carried.builtInPlan && tree.entry(posix.join(dir, implied));
  const varFiles = addsImplied ? [...carried.varFiles.filter((one) => one !== implied), implied] : carried.varFiles;
  const fromVariables = asEnvironment(tree, dir, variables);
  for (const variable of varFiles.flatMap((one) => assignedAmong(tree, posix.join(dir, one), variables)))
    note(`a var file now wins over its -var ${variable}. Take the variable out of that file`);

  const version = project.terraform_version?.replace(/^v/, "");
  const engineVersion = version !== undefined && isConstraint(version) ? version : undefined;
  const unknown = [
    ...dropped,
    ...(version === engineVersion ? [] : [`the version ${version}`]),
    ...(project.autoplan?.enabled === "false" ? ["autoplan.enabled"] : []),
    ...Object.keys(project).filter((key) => !PROJECT_KEYS.test(key) && !["", "false"].includes(String(project[key]))),
    ...(steps?.policy_check ? ["policy_check"] : []),
  ];
  for (const what of unknown) note(`not carried over: ${what}`);
  // A fleet follows one branch, and would otherwise offer that branch's code to another branch's environment.
  const isElsewhere = branch !== undefined && !/main|master|^\/\.[*+]\/$/.test(branch);
  if (isElsewhere) note(`it is manual, since Atlantis runs it only for the branches ${branch}`);
  return {
    engine: engine ?? (distribution === "opentofu" ? "tofu" : distribution),
    engineVersion,
    workspace: workspace === "default" ? undefined : workspace,
    varFiles,
    backendConfig,
    env: { ...env, ...fromVariables },
    envFrom,
    apply: isElsewhere ? "manual" : undefined,
  };
}

/** A `TF_VAR_` reaches every command, but only `-var` wins over a file such as terraform.tfvars. */
function asEnvironment(tree: Tree, directory: string, variables: Record<string, string>): Record<string, string> {
  const automatic = automaticVarFiles(tree.children(directory));
  const overruled = new Set(automatic.flatMap((file) => assignedAmong(tree, posix.join(directory, file), variables)));
  const options = [...overruled].map((name) => `-var=${name}=${variables[name]}`);
  return {
    ...Object.fromEntries(Object.entries(variables).map(([name, value]) => [`TF_VAR_${name}`, value])),
    ...(options.length > 0 && { TF_CLI_ARGS_plan: shellCommand(...options) }),
  };
}

function assignedAmong(tree: Tree, file: string, variables: Record<string, string>): string[] {
  return Object.keys(variables).filter((name) => assignedIn(tree, file).includes(name));
}

/** The patterns of `when_modified` that add something, from the fleet's root. */
function inputsOf(tree: Tree, { dir, autoplan }: Project, note: (text: string) => void): string[] {
  const patterns = (autoplan?.when_modified ?? []).filter(
    (one) => !CODE.test(one) && !/\.(tf|tofu|hcl)\w*\.?\*$/.test(one),
  );
  return patterns.flatMap((written) => {
    const pattern = normalPath(posix.join(dir, written));
    const fits = globMatcher(pattern);
    const files = tree.files().filter((file) => fits(file) || file.startsWith(`${pattern}/`));
    // One that takes in var files would make a change to one environment run them all.
    const isWide = files.some((file) => /\.tf(vars|backend)/.test(file));
    if (written.startsWith("!") || isWide) note(`not carried over: ${written} in when_modified`);
    const isOnlyCode = files.length > 0 && files.every((file) => CODE.test(file) || /^atlantis\.ya?ml$/.test(file));
    return written.startsWith("!") || isWide || isOnlyCode ? [] : [pattern];
  });
}

/** The ids in each order group, the first to run first. */
function orderGroups(placed: Placed[]): string[][] {
  const numbers = [...new Set(placed.map(({ project }) => project.execution_order_group))].sort((a, b) => a - b);
  return numbers.map((number) =>
    placed.flatMap(({ project, id }) => (project.execution_order_group === number ? id : [])),
  );
}

/** Empty where its group's dependencies say it all. */
function dependenciesOf(own: Placed, placed: Placed[], groups: string[][], note: (text: string) => void): string[] {
  const named = own.project.depends_on.flatMap((name) => {
    const ids = placed.flatMap(({ project, id }) => (project.name === name ? id : []));
    if (ids.length === 0) note(`it depends on ${name}, which is no project here`);
    return ids;
  });
  const before = groups[groups.findIndex((ids) => ids.includes(own.id)) - 1] ?? [];
  return named.every((id) => before.includes(id)) ? [] : [...new Set([...before, ...named])];
}

function withoutEmpty(keys: StackKeys): StackKeys {
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => Object.keys(value ?? {}).length > 0));
}
