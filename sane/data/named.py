"""The public data sets that have a name: where each is published, and how it is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from sane.data import published, published_graphs, published_large, published_typed
from sane.data.arrays import GraphArrays
from sane.data.collection import Collection
from sane.data.download import RawFolder, Remote, data_home
from sane.data.hashes import PLANETOID_SHA256
from sane.data.typed_arrays import TypedArrays

Arrays = GraphArrays | TypedArrays | Collection

PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"
GNN_BENCHMARK = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
GEOM_GCN = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
HETEROPHILOUS = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
PPI = "https://data.dgl.ai/dataset/ppi.zip"
REDDIT = "https://data.dgl.ai/dataset/reddit.zip"
GOOGLE_DRIVE = "https://drive.usercontent.google.com/download?id={}&confirm=t"
FLICKR_IDS = {
    "adj_full.npz": "1crmsTbd1-2sEXsGwa2IKnIB7Zd3TmUsy",
    "feats.npy": "1join-XdvX3anJU_MLVtick7MgeAQiWIZ",
    "class_map.json": "1uxIkbtg5drHTsKt-PAsZZ4_yJmgFmle9",
    "role.json": "1htXCtuktuCW8TR8KiKfrFDAxUgekQoV7",
}
OGB = "https://snap.stanford.edu/ogb/data/nodeproppred"
DBLP = "https://www.dropbox.com/s/yh4grpeks87ugr2/DBLP_processed.zip?dl=1"
IMDB = "https://www.dropbox.com/s/g0btk9ctr1es39x/IMDB_processed.zip?dl=1"
AIFB = "https://data.dgl.ai/dataset/aifb.tgz"
TU = "https://www.chrsmrrs.com/graphkerneldatasets"
CSL = "https://www.dropbox.com/s/rnbkp5ubgk82ocu/CSL.zip?dl=1"


@dataclass(frozen=True)
class NamedSet:
    folder: str  # as PyG's loader spells it
    description: str
    files: Mapping[str, Remote]
    reader: Callable[[RawFolder], Arrays]
    paper_split: bool = False  # the default split is the paper's, and every numbered one is seeded
    inductive: bool = False
    size: tuple[int, int, int] = (0, 0, 0)  # of a large set: nodes, listed edges, and float32s held for each node
    metric: str | None = None  # where its publisher names one that would not be inferred
    subfolder: str = "raw"

    def read(self) -> Arrays:
        return self.reader(RawFolder(data_home() / self.folder / self.subfolder, self.files))


def _planetoid(folder: str, description: str) -> NamedSet:
    files = {
        name: Remote(f"{PLANETOID}/{name}", sha256)
        for name, sha256 in PLANETOID_SHA256.items()
        if name.startswith(f"ind.{folder.lower()}.")
    }
    return NamedSet(folder, description, files, published.read_planetoid, paper_split=True)


def _gnn_benchmark(folder: str, file: str, description: str) -> NamedSet:
    return NamedSet(folder, description, {file: Remote(f"{GNN_BENCHMARK}/{file}")}, published.read_gnn_benchmark)


def _geom_gcn_files(name: str) -> dict[str, Remote]:
    tables = (published.GEOM_GCN_NODES, published.GEOM_GCN_EDGES)
    splits = [f"{name}_split_0.6_0.2_{number}.npz" for number in range(10)]
    files = {file: Remote(f"{GEOM_GCN}/new_data/{name}/{file}") for file in tables}
    return files | {file: Remote(f"{GEOM_GCN}/splits/{file}") for file in splits}


def _webkb(name: str) -> NamedSet:
    description = f"WebKB: web pages of a university ({name.capitalize()}), by kind; 10 splits"
    return NamedSet(name, description, _geom_gcn_files(name), published.read_webkb)


def _heterophilous(name: str, description: str) -> NamedSet:
    files = {f"{name}.npz": Remote(f"{HETEROPHILOUS}/{name}.npz")}
    return NamedSet(name, f"{description}; 10 splits", files, published.read_heterophilous)


def _ppi() -> NamedSet:
    files = {
        f"{stage}_{file}": Remote(PPI, zipped=True)
        for stage in published.PPI_STAGES
        for file in ("feats.npy", "labels.npy", "graph_id.npy", "graph.json")
    }
    description = "24 protein graphs, by function; inductive, multi-label"
    return NamedSet("PPI", description, files, published.read_ppi, inductive=True)


def _ogb(name: str, description: str, split: str, size: tuple[int, int, int], features: str = "node") -> NamedSet:
    names = [f"raw/{file}.csv.gz" for file in ("node-label", "edge", f"{features}-feat")]
    names += [f"split/{split}/{part}.csv.gz" for part in published_large.OGB_PARTS]
    files = dict.fromkeys(names, Remote(f"{OGB}/{name}.zip", zipped=True, inside=f"{name}/"))
    return NamedSet(f"ogbn_{name}", f"OGB: {description}", files, published_large.read_ogb, size=size, subfolder="")


def _tu(name: str, description: str, *labels: str) -> NamedSet:
    names = [f"{name}_{file}.txt" for file in ("A", "graph_indicator", "graph_labels", *labels)]
    files = dict.fromkeys(names, Remote(f"{TU}/{name}.zip", zipped=True, inside=f"{name}/"))
    return NamedSet(name, description, files, published_graphs.read_tu, metric="accuracy")


NAMED: Mapping[str, NamedSet] = {
    entry.folder.lower().replace("-", "_"): entry
    for entry in (
        _planetoid("Cora", "Machine learning papers and their citations, by topic"),
        _planetoid("CiteSeer", "Computer science papers and their citations, by topic"),
        _planetoid("PubMed", "Diabetes papers and their citations, by type of diabetes"),
        _ppi(),
        _gnn_benchmark("Photo", "amazon_electronics_photo.npz", "Amazon: photo goods bought together"),
        _gnn_benchmark("Computers", "amazon_electronics_computers.npz", "Amazon: computers bought together"),
        _gnn_benchmark("CS", "ms_academic_cs.npz", "Coauthor: computer scientists, by field"),
        _gnn_benchmark("Physics", "ms_academic_phy.npz", "Coauthor: physicists, by field"),
        _webkb("cornell"),
        _webkb("texas"),
        _webkb("wisconsin"),
        NamedSet(
            "Actor",
            "Actors who share a Wikipedia page; 10 splits",
            _geom_gcn_files("film"),
            published.read_actor,
        ),
        _heterophilous("roman_empire", "The words of an article, by syntactic role"),
        _heterophilous("amazon_ratings", "Products bought together, by rating"),
        _heterophilous("minesweeper", "A grid of cells, some of them mines"),
        _heterophilous("tolokers", "Crowd workers who shared a task, some of them banned"),
        _heterophilous("questions", "Users who answered each other, some of them still active"),
        _heterophilous("chameleon_filtered", "Wikipedia pages on chameleons, by traffic"),
        _heterophilous("squirrel_filtered", "Wikipedia pages on squirrels, by traffic"),
        NamedSet(
            "Flickr",
            "Images that share a place, a gallery or the like, by type",
            {file: Remote(GOOGLE_DRIVE.format(key)) for file, key in FLICKR_IDS.items()},
            published_large.read_flickr,
            size=(89_250, 899_756, 3 * 500),
        ),
        NamedSet(
            "Reddit",
            "Posts that one user commented on, by community",
            dict.fromkeys(("reddit_data.npz", "reddit_graph.npz"), Remote(REDDIT, zipped=True)),
            published_large.read_reddit,
            size=(232_965, 114_615_892, 3 * 602),
        ),
        _ogb("arxiv", "papers and their citations, by subject", "time", (169_343, 1_166_243, 128)),
        _ogb("products", "goods bought together, by category", "sales_ranking", (2_449_029, 61_859_140, 100)),
        replace(
            _ogb("proteins", "proteins, by function; multi-label", "species", (132_534, 39_561_252, 2_400), "edge"),
            metric="auc",
        ),
        NamedSet(
            "DBLP",
            "Authors, by field, with their papers, terms and conferences; typed",
            dict.fromkeys((*published_typed.MAGNN_FILES, "features_2.npy"), Remote(DBLP, zipped=True)),
            published_typed.read_dblp,
        ),
        NamedSet(
            "IMDB",
            "Films, by genre, with their directors and actors; typed",
            dict.fromkeys((*published_typed.MAGNN_FILES, "features_2.npz"), Remote(IMDB, zipped=True)),
            published_typed.read_imdb,
        ),
        NamedSet(
            "aifb",
            "An institute's knowledge graph: people, by research group; many relations",
            dict.fromkeys(published_typed.AIFB_FILES, Remote(AIFB, zipped=True)),
            published_typed.read_aifb,
        ),
        _tu("MUTAG", "188 molecules, by whether they cause mutations", "node_labels", "edge_labels"),
        _tu("PROTEINS", "1,113 proteins, by whether they are enzymes", "node_labels"),
        _tu("NCI1", "4,110 molecules, by their activity against lung cancer", "node_labels"),
        _tu("IMDB-BINARY", "1,000 graphs of an actor's co-stars, by genre"),
        NamedSet(
            "CSL",
            "150 rings with skips, by skip length, which plain message passing cannot tell apart",
            dict.fromkeys(published_graphs.CSL_FILES, Remote(CSL, zipped=True)),
            published_graphs.read_csl,
            metric="accuracy",
        ),
    )
}
