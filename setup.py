"""Packaging. `presets/` and `environments/` install inside `coach`, the one top-level name."""

from setuptools import find_packages, setup

MAPPED = {"coach.presets": "presets", "coach.environments": "environments"}

HAS_CARLA_WHEEL = (
    "python_version < '3.13' and (sys_platform == 'linux' and platform_machine == 'x86_64'"
    " or sys_platform == 'win32' and platform_machine == 'AMD64')"
)

# Each lower bound is the version that the tests run against.
EXTRAS = {
    "gpu": ["tensorflow[and-cuda]>=2.22,<2.23"],
    # Its Linux wheel needs glibc 2.31, which no marker can ask for.
    "carla": [f"carla==0.9.16; {HAS_CARLA_WHEEL}"],
    # Box2D has no wheel for Linux on ARM.
    "box2d": ["gymnasium[box2d]>=1.4,<2; platform_machine != 'aarch64'"],
    "mujoco": ["gymnasium[mujoco]>=1.4,<2", "mujoco>=4.2,<5"],
    "procgen": [
        "envpool>=1.2.5,<1.3",
        "PyQt5-Qt5>=5.15.19,<5.16; sys_platform == 'linux' and platform_machine == 'x86_64'",
    ],
    "arrow": ["pyarrow>=27"],
    # The other two have the tasks of the shipped presets.
    "pettingzoo": ["pettingzoo>=1.28,<2", "mpe2>=1.2,<2", "lbforaging>=2,<3"],
    "export": [
        "ai-edge-litert>=2.4.1,<3",
        "onnx>=1.17",
        "onnxruntime>=1.32,<2",
        "tf2onnx>=1.17,<2",
    ],
    # The skinny client needs the other two for its default store, a SQLite file.
    "mlflow": ["mlflow-skinny>=3.19,<4", "alembic>=1.20,<2", "sqlalchemy>=2.1,<3"],
    "wandb": ["wandb>=0.32,<0.33"],
    "ray": ["ray>=2.61,<2.62"],
    "dev": [
        "highway-env>=1.12,<2",
        "hypothesis>=6.177,<7",
        "import-linter>=2.18,<3",
        "ipykernel>=6",
        "minatar>=1.0.15,<2",
        "minigrid>=3.3,<4",
        "mkdocs>=1.6.1,<2",
        "msgpack>=1.2,<2",
        "mypy>=2.5,<3",
        "nbclient>=0.10",
        "pexpect>=4.9,<5",
        "playwright>=1.66,<2",
        "popgym>=1.0.7,<2",
        "pytest>=9.2,<10",
        "pytest-xdist>=3.8,<4",
        "ruff>=0.17,<0.18",
        "setuptools>=77",
        "types-psutil>=7",
        "types-PyYAML>=6",
        "websockets>=17.4,<18",
    ],
}

setup(
    name="coach-toolkit",
    version="0.2.0",
    description="Reinforcement learning on TensorFlow, one small preset for each experiment",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["coach", "coach.*"]),
        *MAPPED,
        *(f"{name}.{sub}" for name, folder in MAPPED.items() for sub in find_packages(folder)),
    ],
    package_dir={"coach": "coach", **MAPPED},
    package_data={"coach": ["py.typed", "dashboard/static/*"], "coach.environments": ["*.ini"]},
    install_requires=[
        "ale-py>=0.12.1,<0.13",
        "argcomplete>=3.9,<4",
        "av>=18.1,<19",
        "beautifulsoup4>=4.15,<5",
        "cloudpickle>=3.1,<4",
        "filelock>=4.7,<5",
        "gymnasium>=1.4,<2",
        "h5py>=3.14,<4",
        "keras>=3.16,<4",
        "matplotlib>=3.11,<4",
        "minari>=0.5.4,<0.6",
        "ml-dtypes>=0.6,<0.7",  # TensorFlow imports it, and 0.7 adds 0.7 s to every start
        "numpy>=2.4,<3",
        "opencv-python-headless>=5.1,<6",
        "optuna>=5.1,<6",
        "pandas>=3.1,<4",
        "pillow>=13,<14",
        "psutil>=7.2,<8",
        "pygame-ce>=2.5.8,<3",
        "pyyaml>=6.0.5,<7",
        "rich>=15,<16",
        "scipy>=1.17,<2",
        "tensorboard>=2.22,<2.23",
        "tensorflow>=2.22,<2.23",
        "threadpoolctl>=3.8,<4",
        "vizdoom>=1.3.2,<1.4",
        "werkzeug>=3.1.9,<4",
        "xxhash>=3.5,<5",
    ],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["coach = coach.cli.main:main"]},
)
