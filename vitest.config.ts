import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/file-setup.ts",
    // Tests spend a third of their time waiting for other processes.
    maxWorkers: "150%",
    // Deadlines catch a hang and nothing else: speed is the benchmark's business.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    teardownTimeout: 60_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
