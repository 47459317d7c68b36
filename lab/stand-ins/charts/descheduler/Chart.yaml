apiVersion: v2
name: descheduler
version: 0.34.0
description: A stand-in, with the policy and its CronJob.
