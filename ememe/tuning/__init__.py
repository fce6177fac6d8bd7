"""Fine-tuning Whisper's encoder on labelled speech, in torch. Prediction never imports this package."""
