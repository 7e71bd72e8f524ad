apiVersion: v2
name: mixtrace
description: Runs one mixtrace experiment, with a coordinator and any number of workers
type: application
version: 0.1.0
appVersion: "0.1.0"
# For the success policy of Jobs.
kubeVersion: ">=1.31.0-0"
