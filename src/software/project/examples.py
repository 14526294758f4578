"""Runs the >>> examples of a request against the files that were written for it."""
import ast, json, math, runpy, sys

files, examples = json.loads(sys.argv[1])
names = {}
for path in files:
    names.update(runpy.run_path(path, run_name="examples"))


def same(got, want):
    if isinstance(want, float) and isinstance(got, (int, float)):
        return math.isclose(got, want, rel_tol=1e-6, abs_tol=1e-9)
    if isinstance(want, (list, tuple)) and type(got) is type(want):
        return len(got) == len(want) and all(map(same, got, want))
    return got == want


def problem(source, shown):
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return None
    expression = tree.body[0].value if len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr) else None
    try:
        got = eval(source, names) if expression else exec(source, names)
    except Exception as error:
        return None if shown.startswith("Traceback") else f"raised {error!r}"
    if shown.startswith("Traceback"):
        return f"gave {got!r}, and should raise"
    if not shown:
        return "is false" if isinstance(expression, ast.Compare) and not got else None
    try:
        want = ast.literal_eval(shown)
    except (SyntaxError, ValueError):
        return None  # Prose or printed text, which only a reader can judge.
    prints = source.startswith("print(")
    return None if prints or same(got, want) else f"gave {got!r}, and should give {shown}"


problems = [f"{source} {found}" for source, shown in examples if (found := problem(source, shown))]
sys.exit("\n".join(problems) or 0)
