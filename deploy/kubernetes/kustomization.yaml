# Set the image and the bucket below, and then:
#
#   kubectl create secret generic jurybox --from-literal JURYBOX_API_KEY=... \
#     --from-literal AWS_ACCESS_KEY_ID=... --from-literal AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, dask.yaml]
images:
  - name: jurybox # built with --build-arg EXTRAS=s3,dask
    newName: registry.example.com/jurybox
    newTag: your-tag
configMapGenerator:
  - name: jurybox
    literals:
      - JURYBOX_REGISTRY=s3://your-bucket/models
      - AWS_REGION=us-east-1
      # Without this and dask.yaml, each replica trains by itself.
      - JURYBOX_DASK_SCHEDULER=tcp://jurybox-scheduler:8786
      - JURYBOX_DRAIN_SECONDS=10
      - JURYBOX_STOP_SECONDS=100
patches:
  - path: pod.yaml
    target: {kind: Deployment}
