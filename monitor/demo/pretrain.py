"""Rebuilds the demonstration's model from simulated flights: `make demo-model`."""

from monitor.config import parse_config
from monitor.demo.show import MODEL
from monitor.demo.simulator import CONFIG, FAULTS, fly
from monitor.ground.diagnosis.training import train_diagnosis
from monitor.ground.training import train

HEALTHY_ENGINES, HEALTHY_SECONDS = 12, 5400
ENGINES_PER_FAULT = 5


def main() -> None:
    config = parse_config(CONFIG)
    healthy = [fly(1, HEALTHY_SECONDS, f"healthy {n}") for n in range(HEALTHY_ENGINES)]
    model, training = train(config, healthy, show_progress=True)
    print(training)
    faulty = [
        fly(2, 3000, f"{fault} {n}", fault, onset=1200 + 300 * n)
        for fault in FAULTS
        for n in range(ENGINES_PER_FAULT)
    ]
    model, diagnosis = train_diagnosis(config, model, faulty, show_progress=True)
    print(diagnosis)
    model.save(MODEL)
    print(f"Wrote {MODEL} ({MODEL.stat().st_size / 1000:,.0f} kB).")


if __name__ == "__main__":
    main()
