import { expect, test } from "vitest";
import { loopbackPortsIn } from "../../src/server/pull-requests/isolation/loopback.ts";

const HOSTS = "127.0.0.1 localhost\r\n127.0.1.1\tNode node.lan # old\n10.0.0.5 vault.lan\n# 127.0.0.1 gone\n";

test.each<[NodeJS.ProcessEnv, number[]]>([
  [{ VAULT_ADDR: "http://127.0.0.1:8200", AWS_ENDPOINT_URL: "http://[::1]:9000/" }, [8200, 9000]],
  [{ VAULT_ADDR: "https://node.lan", CONSUL_HTTP_ADDR: "NODE:8500" }, [443, 8500]],
  [{ A: "https://vault.lan:8200", B: "old:1,gone:2", C: "http://127.0.0.1.example.com:3", D: "localhost" }, []],
  [{ A: "https://localhost:1@example.com", B: "https://example.com/localhost:2", C: "localhost:70000" }, []],
  [{ https_proxy: "localhost:3128", NO_PROXY: "localhost:8080" }, [3128]],
  [{ PG_CONN_STR: "postgres://plan:p%40ss@localhost/state?sslmode=disable" }, [5432]],
  [{ PG_CONN_STR: "postgres://plan@127.0.0.1:6432/state" }, [6432]],
  [{ PG_CONN_STR: "user=plan host=127.0.0.1 port=6432" }, [6432]],
  [{ PG_CONN_STR: "dbname=state", PGPORT: "6432" }, [6432]],
  [{ PG_CONN_STR: "postgres://db.lan/state", PGPORT: "6432" }, []],
  [{ PGHOST: "::1" }, [5432]],
  [{ PGHOST: "/run/postgresql" }, []],
])("the variables %j name the loopback ports %j", (env, ports) => {
  expect(loopbackPortsIn(env, [], HOSTS)).toEqual(ports);
});

test.each([
  ["clusters:\r\n- cluster:\r\n    server: https://0.0.0.0:6443\r\n", [6443]],
  ['{"cluster":{"server":"https://k8s.lan:6443","proxy-url":"socks5://localhost:1080"}}', [1080]],
  ['network_mirror {\n  url = "https://localhost:8443/providers/"\n}', [8443]],
])("the file %j names the loopback ports %j", (text, ports) => {
  expect(loopbackPortsIn({}, [text], HOSTS)).toEqual(ports);
});
