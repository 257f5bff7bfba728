"""erf(x) is within 6e-8, float's own rounding, of tanh(c * polynomial((c / LIMIT) ** 2)), with x clipped to c."""

LIMIT = 4.0
# Fitted for the least greatest error in the result. The highest power is first.
COEFFICIENTS = (2.66690759, -6.27644918, 5.87940331, -2.56294726, -0.0472022321, 1.6442477, 1.12837971)
