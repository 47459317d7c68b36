import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { afterFile, engineEnv, startDaemon, temporaryDirectory, writeFiles } from "../support/index.ts";
import { createAuthority } from "../support/proxy.ts";

/** Starts a real nginx on a loopback port, with the `server` block of docs/serve.md and a certificate of its own. */
export async function startNginx(port: number, upstream: string): Promise<void> {
  const directory = temporaryDirectory();
  const manual = readFileSync(new URL("../../docs/serve.md", import.meta.url), "utf8");
  const server = (/```nginx\n(.*?)```/s.exec(manual)?.[1] ?? "")
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("http://127.0.0.1:7420", upstream)
    .replaceAll("/etc/tls", directory);
  const scratch = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(
    (kind) => `${kind}_temp_path ${join(directory, kind)};`,
  );
  const { key, cert } = createAuthority().server;
  writeFiles(directory, {
    "holdfast.key": key,
    "holdfast.crt": cert,
    "nginx.conf": `daemon off;
${userInfo().uid === 0 ? "user root;" : ""}
pid ${join(directory, "nginx.pid")};
error_log stderr;
events {}
http {
access_log off;
${scratch.join("\n")}
${server}
}
`,
  });
  const nginx = await startDaemon("nginx", ["-e", "stderr", "-c", join(directory, "nginx.conf")], {
    env: engineEnv(),
    log: join(directory, "nginx.log"),
    async ready() {
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect").finally(() => socket.destroy());
    },
  });
  afterFile(() => nginx.stop());
}
