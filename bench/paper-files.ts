/** The files of the paper fleet. No source or backend in them leads off this machine, should an engine ever read one. */

const TAGS = ["business_unit", "application", "is_production", "team_name", "namespace", "environment", "support"];

export const TERRAGRUNT_ROOT = `remote_state {
  backend  = "kubernetes"
  config   = { secret_suffix = basename(dirname(get_terragrunt_dir())) }
  generate = { path = "backend.tf", if_exists = "overwrite" }
}
`;

export const TEMPLATE = "%{ for host in hosts }\nserver_name ${host};\n%{ endfor }\n";

export const SETTINGS_READER = `locals {
  settings = yamldecode(file("\${path.module}/settings.yaml"))
}

resource "kubernetes_config_map_v1" "nginx" {
  metadata {
    name      = "nginx"
    namespace = var.namespace
  }
  data = {
    "nginx.conf" = templatefile("\${path.module}/templates/nginx.conf.tftpl", { hosts = local.settings.hosts })
  }
}
`;

export function unit(source: string, name: string): string {
  return `include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "${source}"
}

inputs = {
  namespace = "${name}"
}
`;
}

export function main(name: string): string {
  const provider = (alias: string): string => `
provider "aws" {
  alias  = "${alias}"
  region = "eu-west-2"

  default_tags {
    tags = {
      source-code   = "git.example.internal/platform/environments"
      slack-channel = var.slack_channel
    }
  }
}
`;
  return `terraform {
  backend "kubernetes" {
    secret_suffix = "${name}"
  }
}
${["main", "london", "ireland"].map(provider).join("")}
provider "kubernetes" {}
`;
}

export function versions(minor: number): string {
  const provider = (name: string): string => `    ${name} = {
      source  = "hashicorp/${name}"
      version = "~> 2.${minor}.0"
    }
`;
  return `terraform {
  required_version = ">= 1.2.5"
  required_providers {
${["aws", "kubernetes", "random"].map(provider).join("")}  }
}
`;
}

export function variables(app: string, environment: string): string {
  const defaults = {
    ...{ business_unit: "Digital services", application: app, is_production: String(environment === "prod") },
    ...{ team_name: `${app}-team`, namespace: `${app}-${environment}`, environment },
    ...{ support: `${app}@example.internal`, slack_channel: `ask-${app}`, service_area: "Hosting" },
    ...{ vpc_name: "", cluster_name: "", git_owner: "platform", git_token: "", region: "eu-west-2", tier: "small" },
  };
  const variable = ([name, value]: [string, string]): string => `variable "${name}" {
  description = "The ${name.replace("_", " ")} of this service, as its tags and alerts give it"
  type        = string
  default     = "${value}"
}
`;
  return Object.entries(defaults).map(variable).join("\n");
}

/** A call of a remote module, with a Secret for its outputs. */
export function service(id: string, label: string, release: number): string {
  return `# Keep the release in step with the other environments.
module "${id}" {
  source = "git::file:///nowhere/platform-terraform-${id}.git?ref=${release}.1.0"

  # Changing the name replaces the instance.
  name           = "${label}-\${var.environment}"
  vpc_name       = var.vpc_name
  engine_version = "16.${release}"
  instance_class = var.is_production == "true" ? "large" : "micro"
  storage        = ${20 * (release + 1)}
  repositories   = ["${label}", "${label}-ui"]

${TAGS.map((tag) => `  ${tag.padEnd(13)} = var.${tag}`).join("\n")}

  providers = {
    aws = aws.london
  }
}

resource "kubernetes_secret_v1" "${id}" {
  metadata {
    name      = "${label}-output"
    namespace = var.namespace
  }

  data = {
    endpoint = module.${id}.endpoint
    username = module.${id}.username
    password = module.${id}.password
    url      = "postgres://\${module.${id}.username}@\${module.${id}.endpoint}/${label}"
  }
}

data "aws_iam_policy_document" "${id}" {
  statement {
    actions   = ["service:Describe", "service:List", "service:Connect"]
    resources = [module.${id}.arn, "\${module.${id}.arn}/*"]
  }
}

resource "aws_ssm_parameter" "${id}" {
  type  = "String"
  name  = "/\${var.namespace}/${id}"
  value = jsonencode({ arn = module.${id}.arn, policy = data.aws_iam_policy_document.${id}.json })
}
`;
}

export function localModule(source: string): string {
  return `module "shared" {\n  source    = "${source}"\n  namespace = var.namespace\n}\n`;
}

/** It lies beside a stack, and nothing reads it. */
export function manifest(kind: string, namespace: string): string {
  return `kind: ${kind}\nmetadata:\n  name: default\n  namespace: ${namespace}\n`;
}

export function workload(name: string): string {
  return `# The ${name} service.
resource "kubernetes_deployment_v1" "${name}" {
  metadata {
    name   = "${name}"
    labels = { app = "${name}", workspace = "in-\${terraform.workspace}" }
  }
  spec {
    replicas = terraform.workspace == "default" ? 2 : 1
    selector {
      match_labels = { app = "${name}" }
    }
    template {
      metadata {
        labels = { app = "${name}" }
      }
      spec {
        container {
          name  = "app"
          image = "nginx:1.27"
          args  = [for flag in ["quiet", "strict"] : "--\${flag}"]
          resources {
            requests = { cpu = "10m", memory = "64Mi" }
          }
        }
      }
    }
  }
  lifecycle {
    ignore_changes = [spec[0].template[0].spec[0].dns_config]
  }
}
`;
}
