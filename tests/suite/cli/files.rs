//! The input and output files of commands.

use segsparse::gallery;
use segsparse::io::{self, Reader, Writer};

use super::{TestDirectory, assert_fails};
use crate::files::format_mtx;

#[test]
fn edge_list_converts_with_ids_and_comment() {
    let directory = TestDirectory::new();
    directory.write_file("a.csv", "from,to\n9,4\n4,9\n");
    directory.write_file("b.csv", "1,2\n");
    let arguments = "convert a.csv --undirected --duplicates first --ids ids.txt \
        --symmetry symmetric --pattern --comment note -o a.mtx.zst";
    directory.create_command(arguments).assert().success();
    assert_eq!(directory.read_file("ids.txt"), "4\n9\n");
    directory
        .create_command("convert a.mtx.zst -o -")
        .assert()
        .stdout("%%MatrixMarket matrix coordinate real general\n%note\n2 2 2\n1 2 1\n2 1 1\n");
    assert_fails(&mut directory.create_command("spgemm a.csv b.csv"), 1, "different vertex ids");
    assert_fails(&mut directory.create_command("info a.mtx.zst --undirected"), 1, "an edge list");
}

#[test]
#[cfg(target_os = "linux")]
fn file_names_need_not_be_utf8() {
    let script =
        r#"name=$'caf\xE9.mtx'; "$0" convert gallery:arrow:3 -o $name && "$0" spgemm $name $name"#;
    TestDirectory::new().create_script(script).assert().success();
}

#[test]
#[cfg(unix)]
fn outputs_never_overwrite_operands_or_each_other() {
    let directory = TestDirectory::new();
    directory.write_file("g.txt", "1 2\n");
    let setup = "ln g.txt hard.txt; ln -s g.txt soft.txt; ln -s new.txt dangling.txt; touch log";
    directory.create_script(setup).assert().success();
    for (arguments, message) in [
        ("info g.txt --ids ./g.txt", "overwrite an operand"),
        ("info g.txt --ids hard.txt", "overwrite an operand"),
        ("spgemm gallery:arrow:2 --mask g.txt --ids soft.txt", "overwrite an operand"),
        ("info - --edge-list --ids g.txt < g.txt", "overwrite an operand"),
        ("convert g.txt -o x.mtx --ids ./x.mtx", "same file"),
        ("convert g.txt -o new.txt --ids dangling.txt", "same file"),
        ("convert g.txt -o - --ids -", "same file"),
        ("convert g.txt -o - --json > /dev/null", "standard output"),
        ("convert g.txt -o /dev/stdout --json > log", "standard output"),
        ("convert g.txt -o log --json > log", "standard output"),
        ("info g.txt --ids - --json", "standard output"),
    ] {
        assert_fails(&mut directory.create_script(&format!("\"$0\" {arguments}")), 2, message);
    }
    assert_eq!(directory.read_file("g.txt"), "1 2\n");
    assert_eq!(directory.count_files(), 5);
    let script = "\"$0\" convert g.txt -o /dev/null --ids /dev/null --json > /dev/null";
    directory.create_script(script).assert().success();
}

#[test]
fn ids_go_to_stdout_or_compressed_file() {
    let directory = TestDirectory::new();
    directory.write_file("g.txt", "9 4\n");
    directory.create_command("info g.txt --ids -").assert().success().stdout("4\n9\n");
    assert_eq!(directory.count_files(), 1);
    directory.create_command("info g.txt --ids ids.gz").assert().success();
    let decoder =
        flate2::read::GzDecoder::new(std::fs::File::open(directory.join("ids.gz")).unwrap());
    assert_eq!(std::io::read_to_string(decoder).unwrap(), "4\n9\n");
}

#[test]
fn renumbered_edge_list_is_not_combined_with_indexed_operand() {
    let directory = TestDirectory::new();
    directory.write_file("a.mtx", format_mtx("coordinate real general", "2 2 1\n1 2 1\n"));
    io::write_vector(directory.join("x.mtx"), &[1.0, 2.0]).unwrap();
    for arguments in [
        "spgemm g.txt a.mtx",
        "spgemm a.mtx g.txt",
        "spgemm a.mtx --mask g.txt",
        "spmv g.txt x.mtx",
    ] {
        for consecutive_edges in ["0 1\n", "2 1\n"] {
            directory.write_file("g.txt", consecutive_edges);
            directory.create_command(arguments).assert().success();
        }
        for renumbered_edges in ["0 2\n", "2 3\n"] {
            directory.write_file("g.txt", renumbered_edges);
            assert_fails(&mut directory.create_command(arguments), 1, "keeps its own indices");
        }
    }
}

#[test]
fn npz_output_keeps_scipy_class_and_rejects_explicit_comment() {
    let directory = TestDirectory::new();
    let a = gallery::arrow::<f64>(2).unwrap();
    for is_matrix in [false, true] {
        Writer::new().scipy_matrix(is_matrix).write_matrix(directory.join("a.npz"), &a).unwrap();
        directory.create_command("spgemm a.npz -o c.npz").assert().success();
        assert_eq!(Reader::open(directory.join("c.npz")).unwrap().is_scipy_matrix(), is_matrix);
    }
    Writer::new().comment("note").write_matrix(directory.join("a.mtx"), &a).unwrap();
    directory.create_command("convert a.mtx -o c.npz").assert().success();
    assert_fails(&mut directory.create_command("convert a.mtx -o c.npz --comment x"), 1, "comment");
}

#[test]
fn npy_is_output_format_for_vectors_only() {
    let directory = TestDirectory::new();
    directory.create_command("spmv gallery:arrow:2 -o y.npy").assert().success();
    assert_eq!(io::read_vector::<f64>(directory.join("y.npy")).unwrap(), [1.0, 1.0]);
    // The output path is checked before the operand is opened.
    assert_fails(&mut directory.create_command("spgemm missing.mtx -o c.npy"), 1, "write .npy");
}
