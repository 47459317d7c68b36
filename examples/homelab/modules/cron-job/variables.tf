variable "app" { type = string }
variable "component" { type = string }
variable "namespace" { type = object({ name = string, priority_class = string }) }

variable "secret" {
  description = "The Secret that `secret_env` and `secret_files` draw on."
  type        = string
}

variable "job" {
  type = object({
    schedule          = string
    suspend           = optional(bool, false)
    starting_deadline = optional(number)
    retries           = optional(number, 1)
    ttl               = optional(number, 86400)
    history           = optional(object({ succeeded = number, failed = number }), { succeeded = 3, failed = 5 })

    image        = string
    command      = list(string)
    requests     = object({ cpu = string, memory = string })
    memory_limit = string
    env          = optional(map(string), {})
    secret_env   = optional(map(string), {})

    # A shell command that runs first, with the Secret's keys in `secret_files` under /secrets.
    prepare      = optional(string)
    secret_files = optional(list(string), [])

    # Each is mounted at /NAME.
    volumes = optional(map(object({
      claim     = optional(string)
      nfs       = optional(object({ server = string, path = string }))
      read_only = optional(bool, false)
    })), {})
  })
}
