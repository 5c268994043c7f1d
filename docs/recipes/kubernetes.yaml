# SPDX-License-Identifier: MIT
#
# Gives pods the bucket "crawl", through the generic device plugin. This has not been run.
#
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: leaky-buckets
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: leaky-buckets}
  template:
    metadata:
      labels: {app: leaky-buckets}
    spec:
      priorityClassName: system-node-critical
      containers:
        - name: plugin
          image: squat/generic-device-plugin:0.2.0
          args:
            - --domain=leaky.local
            # Repeat this for each bucket. "count" is how many containers of one node may share it.
            - >-
              --device={"name": "crawl", "groups": [{"count": 100,
              "paths": [{"path": "/dev/leaky.d/crawl", "permissions": "rw"}]}]}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            - {name: dev, mountPath: /dev}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: dev, hostPath: {path: /dev}}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
spec:
  restartPolicy: Never
  securityContext:
    # Put here the number of the bucket's group on the nodes: getent group leaky
    supplementalGroups: [990]
  containers:
    - name: worker
      image: worker
      command: [leaky, wait, crawl]
      resources:
        limits: {leaky.local/crawl: 1}
