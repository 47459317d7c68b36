import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/file-setup.ts",
    // By default one core is left idle, though most tests wait for other processes.
    maxWorkers: "100%",
    // Deadlines catch a hang and nothing else: speed is the benchmark's business.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    teardownTimeout: 60_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
