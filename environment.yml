# From the checkout: conda env create -f environment.yml && conda activate timing-workbench
name: timing-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - capstone>=5.0,<6
  - cloudpickle>=3
  - ipykernel>=6.29
  - ipython>=8.18
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyter_client>=8.6
  - jupyter_core>=5.7
  - jupyterlab>=4.2
  - llvmlite>=0.50
  - matplotlib-base>=3.9
  - nbclient>=0.10
  - nbconvert-core>=7.16
  - nbformat>=5.10
  - numba>=0.68
  - numpy>=2.0
  - openpyxl>=3.1
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10
  - platformdirs>=4
  - pyarrow>=16
  - pyelftools>=0.31
  - pyyaml>=6
  - scipy>=1.13
  - seaborn-base>=0.13
  - statsmodels>=0.14.2
  - tqdm>=4.66
  - traitlets>=5.14
  - typer>=0.15
  - z3-solver>=4.13
  - pytest
  - pytest-xdist
  - hypothesis
  - pip:
      - import-linter
      # conda-forge's python-unicorn is older, and tells pip that its version is 0.0.0.
      - unicorn>=2.1.4,<2.2
      - ziglang>=0.17,<0.18
      - -e .
