# The fields that the stand-in reads. The real definitions have many more.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: externalsecrets.external-secrets.io
spec:
  group: external-secrets.io
  scope: Namespaced
  names: { kind: ExternalSecret, plural: externalsecrets }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                refreshInterval: { type: string, default: 1h0m0s }
                secretStoreRef:
                  type: object
                  properties: { name: { type: string }, kind: { type: string } }
                target:
                  type: object
                  properties:
                    name: { type: string }
                    template: { type: object, properties: { type: { type: string } } }
                dataFrom:
                  type: array
                  items:
                    type: object
                    properties:
                      extract: { type: object, properties: { key: { type: string } } }
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
    - name: v1beta1
      served: true
      storage: false
      subresources: { status: {} }
      schema: *schema
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustersecretstores.external-secrets.io
spec:
  group: external-secrets.io
  scope: Cluster
  names: { kind: ClusterSecretStore, plural: clustersecretstores }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                provider:
                  type: object
                  properties:
                    vault:
                      type: object
                      properties:
                        server: { type: string }
                        path: { type: string }
                        version: { type: string }
                        auth:
                          type: object
                          properties:
                            appRole:
                              type: object
                              properties:
                                path: { type: string }
                                roleId: { type: string }
                                secretRef:
                                  type: object
                                  properties:
                                    namespace: { type: string }
                                    name: { type: string }
                                    key: { type: string }
