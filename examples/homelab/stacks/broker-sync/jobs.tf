locals {
  image = "viktorbarzin/broker-sync:${var.image_tag}"

  # What every job that writes to Wealthfolio starts from.
  importer = {
    image        = local.image
    env          = { BROKER_SYNC_DATA_DIR = "/data", WF_SESSION_PATH = "/data/wealthfolio_session.json" }
    secret_env   = { WF_BASE_URL = "wf_base_url", WF_USERNAME = "wf_username", WF_PASSWORD = "wf_password" }
    volumes      = { data = { claim = module.data.name } }
    requests     = { cpu = "10m", memory = "64Mi" }
    memory_limit = "128Mi"
  }

  jobs = {
    version = {
      schedule     = "0 1 * * *"
      image        = local.image
      command      = ["broker-sync", "version"]
      ttl          = 300
      history      = { succeeded = 1, failed = 3 }
      requests     = { cpu = "10m", memory = "32Mi" }
      memory_limit = "128Mi"
    }

    trading212 = merge(local.importer, {
      schedule          = "0 2 * * *"
      starting_deadline = 300
      retries           = 2
      command           = ["broker-sync", "trading212", "--mode", "steady"]
      secret_env        = merge(local.importer.secret_env, { T212_API_KEYS_JSON = "trading212_api_keys" })
      requests          = { cpu = "20m", memory = "128Mi" }
      memory_limit      = "256Mi"
    })

    imap = merge(local.importer, {
      schedule = "30 2 * * *"
      suspend  = true
      retries  = 2
      command  = ["broker-sync", "imap"]
      secret_env = merge(local.importer.secret_env, {
        for key in ["imap_host", "imap_user", "imap_password", "imap_directory"] : upper(key) => key
      })
      memory_limit = "256Mi"
    })

    csv = merge(local.importer, {
      schedule = "0 3 * * *"
      suspend  = true
      command  = ["broker-sync", "csv-drop"]
    })

    fx-reconcile = merge(local.importer, {
      schedule = "5 5 7 * *"
      suspend  = true
      command  = ["broker-sync", "fx-reconcile"]
    })

    # It drives a browser, which needs the memory, and a session that it can write to.
    fidelity = merge(local.importer, {
      schedule     = "0 5 20 * *"
      suspend      = true
      prepare      = "install -m 600 /secrets/fidelity_storage_state /data/fidelity_storage_state.json"
      secret_files = ["fidelity_storage_state"]
      command      = ["broker-sync", "fidelity-ingest"]
      env          = merge(local.importer.env, { FIDELITY_STORAGE_STATE_PATH = "/data/fidelity_storage_state.json" })
      secret_env   = merge(local.importer.secret_env, { FIDELITY_PLAN_ID = "fidelity_plan_id" })
      requests     = { cpu = "50m", memory = "512Mi" }
      memory_limit = "1280Mi"
    })

    backup = {
      schedule = "15 4 * * *"
      image    = "alpine:3.20"
      command  = ["/bin/sh", "-euc", file("${path.module}/backup.sh")]
      volumes = {
        data   = { claim = module.data.name, read_only = true }
        backup = { nfs = { server = var.nfs_server, path = "/srv/nfs/broker-sync-backup" } }
      }
      requests     = { cpu = "5m", memory = "16Mi" }
      memory_limit = "64Mi"
    }
  }
}
