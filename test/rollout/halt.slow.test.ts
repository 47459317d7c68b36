import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { BACKEND, report } from "../outside/fixtures.ts";
import { polls, serve } from "../server/served.ts";
import { createRepository, temporaryDirectory } from "../support/index.ts";

/** Each apply leaves a file in `reached`, named after its version and its stack. */
function fleetOf(count: number): {
  files: Record<string, string>;
  at(version: string): object;
  reached(version: string): number;
} {
  const marks = temporaryDirectory();
  const at = (version: string): object => ({
    "modules/app/main.tf": `resource "terraform_data" "app" {
  provisioner "local-exec" {
    command = "touch ${marks}/${version}-$(basename $HOLDFAST_STACK); test ${version} != bad"
  }
}
`,
  });
  const stack = `${BACKEND}module "app" { source = "../../modules/app" }\n`;
  const stacks = Array.from({ length: count }, (_, n) => [`stacks/s${n + 10}/main.tf`, stack]);
  return {
    at,
    files: {
      ...Object.fromEntries(stacks),
      "modules/app/main.tf": "",
      "zone/main.tf": `${BACKEND}output "n" { value = 1 }\n`,
    },
    reached: (version) => readdirSync(marks).filter((name) => name.startsWith(`${version}-`)).length,
  };
}

test("with no settings, a failing change to a module of 50 stacks reaches few, and its fix reaches all", async () => {
  const { files, at, reached } = fleetOf(50);
  const repository = createRepository(files);
  expect((await report(repository, ["sync"])).code).toBe(0);

  repository.commit({ ...at("bad"), "zone/main.tf": `${BACKEND}output "n" { value = 2 }\n` });
  const halted = await report(repository, ["sync"]);
  const broken = reached("bad");
  expect(broken).toBeGreaterThanOrEqual(2);
  expect(broken).toBeLessThanOrEqual(3);
  expect(halted.code).toBe(1);
  expect(halted.stack("zone")).toMatchObject({ state: "converged", ran: true });
  const last = halted.stack("stacks/s59");
  expect(last).toMatchObject({
    state: "held",
    approval: halted.stack("stacks/s20").approval,
    reasons: [expect.stringMatching(/^the change to modules\/app\/main.tf has failed in \d stacks: stacks\/s10, /)],
  });

  expect((await report(repository, ["status"])).stack("stacks/s59")).toMatchObject({ approval: last.approval });
  const { stdout } = await repository.holdfast(["sync"]);
  expect(stdout.split(`holdfast approve ${last.approval}`)).toHaveLength(2);
  await report(repository, ["sync", "--force", "stacks/s59"]);
  expect(reached("bad")).toBe(broken);

  repository.commit(at("good"));
  const fixed = await repository.holdfast(["sync"]);
  expect(fixed.code, fixed.stdout).toBe(0);
  expect(reached("good")).toBe(50);
});

test("the daemon keeps a halt across a restart, and one approval lets the rest go", async () => {
  const { files, at, reached } = fleetOf(4);
  const repository = createRepository({ ...files, "holdfast.yaml": "parallelism: 1\n" });
  const first = await serve(repository.dir);
  await first.reaches("zone", "converged");
  await first.reaches("stacks/s13", "converged");
  repository.commit(at("bad"));
  const { approval } = await first.reaches("stacks/s13", "held");
  await first.process.kill("SIGKILL");

  const second = await serve(repository.dir, { data: first.data });
  await expect.poll(async () => (await second.reaches("stacks/s13", "held")).approval).toBe(approval);
  await polls(second);
  expect(reached("bad")).toBe(2);
  expect((await second.post("/api/approve", { id: String(approval) })).message).toContain("modules/app/main.tf");
  const [entry] = (await second.get("/api/audit")).entries;
  expect(entry?.approved?.subject).toContain("modules/app/main.tf");
  expect(entry?.approved?.objections[0]?.guard).toBe("rollout");
  await expect.poll(() => reached("bad")).toBe(4);
});
