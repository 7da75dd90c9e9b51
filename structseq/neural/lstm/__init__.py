"""The Keras networks behind `LSTMPredictor`. Only `backend` imports Keras itself."""
