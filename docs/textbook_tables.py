"""Write the tables of the worked examples into the current folder."""

from pathlib import Path

from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import train_test_split


def write(name, header, X, y):
    lines = [f"{a},{b},{label}" for (a, b), label in zip(X.tolist(), y, strict=True)]
    Path(name).write_text("\n".join([header, *lines]) + "\n")


X, y = make_classification(
    n_features=2, n_informative=2, n_redundant=0, n_clusters_per_class=1, random_state=20
)
write("points.csv", "a,b,y", X, y)

iris = load_iris()
X, y = iris.data[50:, [1, 2]], iris.target_names[iris.target[50:]]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=1, stratify=y)
write("iris-train.csv", "sepal_width,petal_length,species", X_train, y_train)
write("iris-test.csv", "sepal_width,petal_length,species", X_test, y_test)
