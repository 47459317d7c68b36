# All that differs between one homelab and the next. Each stack gets the values that it declares as variables.
domain: home.example.com
nfs_server: nas.home.example.com
load_balancer_addresses: [10.0.20.200-10.0.20.220]
storage_class: proxmox-lvm
encrypted_storage_class: proxmox-lvm-encrypted

# Vault as pods reach it. The engine reaches it by VAULT_ADDR.
vault_address: https://vault.home.example.com

# One Helm repository to use in place of each chart's own.
chart_mirror: ""

# Whether an apply waits until its pods are ready.
wait_for_pods: true
