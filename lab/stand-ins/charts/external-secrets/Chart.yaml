apiVersion: v2
name: external-secrets
version: 2.6.0
description: A stand-in, with only the definitions. The lab runs the operator's loop itself.
