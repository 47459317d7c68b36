/** Settings and credentials for git that go into no file and onto no command line. */
export type GitConfig = [key: string, value: string][];

/** `printf` is built into the shell, so the password is never an argument of a process. */
const HELPER = `!answer() { printf 'username=%s\\npassword=%s\\n' "$HOLDFAST_GIT_USER" "$HOLDFAST_GIT_PASSWORD"; }; answer`;

/** The variables that add `config` to the settings that `env` already gives git. */
export function configVariables(config: GitConfig, env: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const variables = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + config.length) };
}

/** For one origin, so that a submodule or a redirect elsewhere gets nothing. */
export function passwordFor(
  origin: string,
  username: string,
  password: string,
): { config: GitConfig; env: NodeJS.ProcessEnv } {
  return {
    // The empty entry drops the user's own helpers, one of which might store the password.
    config: [
      ["credential.helper", ""],
      [`credential.${origin}.helper`, HELPER],
    ],
    env: { HOLDFAST_GIT_USER: username, HOLDFAST_GIT_PASSWORD: password },
  };
}
