import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./shell/app.tsx";
import { restoreTheme } from "./shell/theme.tsx";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/fleet.css";
import "./styles/stack.css";
import "./styles/activity.css";
import "./styles/drift.css";
import "./styles/graph.css";
import "./styles/settle.css";
import "./styles/live-changes.css";
import "./styles/health.css";
import "./styles/rollout.css";
import "./styles/objects.css";
import "./styles/navigation.css";

restoreTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
