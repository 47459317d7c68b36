import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { holdsGeneratedSecret } from "../../src/rules/keep/generated-values.ts";

const HEX = createHash("sha1").update("a").digest("hex");

test.each<[string, unknown, boolean]>([
  ["data.smtp", "q7Zr2LxP0vTk9Bw4", true],
  ["args", ["--relay=mail.example.com", "--login=q7Zr2LxP0vTk9Bw4"], true],
  ["env", [{ name: "SALT", value: HEX }], true],
  ["data.database", "postgres://app:hunter2@db/app", true],
  ["data.pem", "-----BEGIN EC PRIVATE KEY-----\nabc", true],
  ["data.database", "postgres://app:$(PASSWORD)@db:5432/app", false],
  ["env", [{ name: "GIT_COMMIT", value: HEX }], false],
  ["image", `registry.example.com/web:v1.27.3-alpine3.20@sha256:${HEX}`, false],
  ['annotations["checksum/config"]', HEX, false],
  ['annotations["restartedAt"]', "2026-03-02T09:14:07Z", false],
  ["args", ["-XX:+UseG1GC", "-XX:MaxRAMPercentage=75", "-XX:+HeapDumpOnOutOfMemoryError", "-Xmx2048m"], false],
  ["policy", "ELBSecurityPolicy-TLS13-1-2-2021-06", false],
  ["ciphers", "ECDHE-RSA-AES128-GCM-SHA256:TLSv1.3", false],
  ["class", "org.example.OAuth2ClientIdFilter", false],
  ["replicas", 3, false],
])("%s = %j", (place, value, secret) => {
  expect(holdsGeneratedSecret(value, place)).toBe(secret);
});

test("nearly every generated password of 24 characters is recognised", () => {
  const passwords = Array.from({ length: 1000 }, (_, seed) =>
    createHash("sha256").update(String(seed)).digest("base64url").slice(0, 24),
  );
  expect(passwords.filter((password) => holdsGeneratedSecret(password, "data.a")).length).toBeGreaterThan(950);
});
