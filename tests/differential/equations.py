"""Random einsum equations, with shapes that fit them."""

LETTERS = "abcijkAB"


def draw_equation(draw, operands):
    """Labels may repeat, broadcast or be summed in one operand alone."""
    letters = draw.sample(LETTERS, draw.randint(1, 5))
    lengths = {letter: draw.choice([1, 2, 2, 3, 3, 5]) for letter in letters}
    batch = draw.choice([None, None, [], [4], [2, 3]])
    terms, shapes = [], []
    for _ in range(operands):
        term = draw.sample(letters, draw.randint(0, len(letters)))
        own = {letter: lengths[letter] if draw.random() < 0.9 else 1 for letter in term}
        if term and draw.random() < 0.1:
            term.insert(draw.randint(0, len(term)), draw.choice(term))
        shape = [own[letter] for letter in term]
        if batch is not None and draw.random() < 0.8:
            place = draw.choice([0, 0, draw.randint(0, len(term))])
            term.insert(place, "...")
            shape[place:place] = draw.broadcast(batch)
        terms.append(term), shapes.append(shape)
    used = sorted({label for term in terms for label in term})
    output = "->" + "".join(draw.sample(used, draw.randint(0, len(used))))
    return ",".join(map("".join, terms)) + output * (draw.random() < 0.85), shapes
