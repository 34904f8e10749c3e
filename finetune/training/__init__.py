"""The parts of the train stage: examples, packing, the trainer, scoring, the folder and the model card."""
