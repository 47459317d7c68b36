apiVersion: v2
name: metallb
version: 0.15.3
description: A stand-in, with two of the definitions and the two workloads.
