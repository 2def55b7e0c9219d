format: 1
title: Stored batch
platforms: [gpu-1.toml]
options: {quick: true}
subjects:
  - {subject: kernel-1.toml, name: scaled}
