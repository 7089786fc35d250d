apiVersion: v2
name: kueue
description: The real Kueue, with the values of its chart that gkube sets, and CRDs that validate nothing
version: 0.17.8
appVersion: v0.17.8
