"""The parts of the train stage: examples, packing, the trainer, scoring, the folder, its steps and the model card."""
