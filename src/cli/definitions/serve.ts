import { Option } from "commander";
import { type Declare, examples, runnerOption } from "../command.ts";
import { isolationFlags } from "../isolation-flags.ts";

const MORE = `
It works in a clone of its own. Its log is JSON lines on stderr.

Secrets come from the environment, and are kept from engines and hooks:
  HOLDFAST_TOKEN               the approver's bearer token; by default one is generated in DATA/token
  HOLDFAST_VIEWER_TOKEN        a bearer token that can only read, as for Prometheus
  HOLDFAST_WEBHOOK_SECRET      turns on POST /webhook, and verifies its deliveries
  HOLDFAST_OIDC_CLIENT_SECRET  left out for a public client
  HOLDFAST_PLAN_ENV_NAME       the variable NAME, for plans of pull requests alone`;

const OPTIONS: [flags: string, description: string, variable?: string][] = [
  [
    "--repo <url>",
    "the repository to follow; by default the origin of the one here, or else that one",
    "HOLDFAST_REPO",
  ],
  ["--branch <name>", "the branch to follow; by default the repository's own default", "HOLDFAST_BRANCH"],
  ["--path <dir>", "the fleet's directory in the repository; by default its root"],
  ["--listen <host:port>", "where to serve; by default 127.0.0.1:7420, and port 0 picks a free one", "HOLDFAST_LISTEN"],
  ["--data <dir>", "where the clone, its local state and the audit trail are kept", "HOLDFAST_DATA"],
  ["--poll <duration>", "how often to fetch; by default 30s, or 2s for a repository on this machine", "HOLDFAST_POLL"],
  ["--url <url>", "the address that people reach the dashboard at, if not --listen", "HOLDFAST_URL"],
  ["--allow-host <names>", "further host names to answer to, separated by commas", "HOLDFAST_ALLOW_HOST"],
  ["--oidc-issuer <url>", "turn on sign-in with this OpenID provider", "HOLDFAST_OIDC_ISSUER"],
  ["--oidc-client-id <id>", "the client's id at the provider", "HOLDFAST_OIDC_CLIENT_ID"],
  ["--oidc-approvers <groups>", "groups that may act, separated by commas", "HOLDFAST_OIDC_APPROVERS"],
  ["--oidc-viewers <groups>", "groups that may look, separated by commas; * is anyone", "HOLDFAST_OIDC_VIEWERS"],
  ["--oidc-scopes <scopes>", "by default: openid profile email", "HOLDFAST_OIDC_SCOPES"],
  ["--oidc-groups-claim <name>", "the claim that lists groups; by default groups", "HOLDFAST_OIDC_GROUPS_CLAIM"],
  ["--log-level <level>", "debug, info, warn or error; debug adds the engines' output", "HOLDFAST_LOG_LEVEL"],
  ["--hand-back", "serve nothing, and return to this checkout the local state that a daemon took"],
];

export const serveCommands: Declare = (program, act) => {
  const command = program
    .command("serve")
    .description("keep a branch applied and watch for drift, with a dashboard and an API")
    .addHelpText("after", MORE)
    .addHelpText("after", examples("holdfast serve --repo git@git.example.com:ops/infra.git --data /var/lib/holdfast"))
    .action(act(async () => (await import("../commands/serve.ts")).serveCommand));
  for (const [flags, description, variable] of OPTIONS) {
    const option = new Option(flags, description);
    command.addOption(variable === undefined ? option : option.env(variable));
  }
  isolationFlags(command);
  command.addOption(runnerOption().env("HOLDFAST_RUNNER"));
};
