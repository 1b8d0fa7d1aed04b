"""What a program learns from surveys and sensors, and the forecasts that it makes of them."""
