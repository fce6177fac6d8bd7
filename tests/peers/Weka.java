// Calls Weka 3.6 on a file of big-endian doubles: rows, columns, classes, then each row with its class last.
// The first line printed is the least number of seconds that the training took.

import java.io.*;
import java.nio.file.*;
import weka.attributeSelection.*;
import weka.classifiers.bayes.DMNBtext;
import weka.core.*;
import weka.core.stemmers.IteratedLovinsStemmer;
import weka.filters.Filter;
import weka.filters.unsupervised.attribute.*;
import weka.filters.unsupervised.instance.NonSparseToSparse;

public class Weka {
    static Instances read(String path) throws IOException {
        DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(path)));
        int rows = (int) in.readDouble(), columns = (int) in.readDouble(), classes = (int) in.readDouble();
        FastVector attributes = new FastVector(), names = new FastVector();
        for (int i = 0; i < columns; i++) attributes.addElement(new Attribute("f" + i));
        for (int i = 0; i < classes; i++) names.addElement("c" + i);
        attributes.addElement(new Attribute("class", names));
        Instances data = new Instances("data", attributes, rows);
        data.setClassIndex(columns);
        for (int row = 0; row < rows; row++) {
            double[] values = new double[columns + 1];
            for (int i = 0; i <= columns; i++) values[i] = in.readDouble();
            data.add(new Instance(1, values));
        }
        return data;
    }

    static String dmnb(Instances train, Instances test, double[] best) throws Exception {
        for (Filter filter : new Filter[] {new Discretize(), new NominalToBinary(), new NonSparseToSparse()}) {
            filter.setInputFormat(train);
            train = Filter.useFilter(train, filter);
            test = Filter.useFilter(test, filter);
        }
        DMNBtext model = new DMNBtext();
        model.setNumIterations(10);
        long start = System.nanoTime();
        model.buildClassifier(train);
        best[0] = Math.min(best[0], (System.nanoTime() - start) / 1e9);
        StringBuilder out = new StringBuilder();
        for (int row = 0; row < test.numInstances(); row++) {
            for (double p : model.distributionForInstance(test.instance(row))) out.append(p).append(' ');
            out.append('\n');
        }
        return out.toString();
    }

    static String cfs(Instances data, double[] best) throws Exception {
        long start = System.nanoTime();
        CfsSubsetEval merit = new CfsSubsetEval();
        merit.buildEvaluator(data);
        int[] chosen = merit.postProcess(new BestFirst().search(merit, data));
        best[0] = Math.min(best[0], (System.nanoTime() - start) / 1e9);
        StringBuilder out = new StringBuilder();
        for (int column : chosen) out.append(column).append(' ');
        return out.toString();
    }

    public static void main(String[] args) throws Exception {
        double[] best = {1e9};
        String out = "";
        for (int repeat = 0; repeat < Integer.parseInt(args[1]); repeat++) {
            if (args[0].equals("dmnb")) out = dmnb(read(args[2]), read(args[3]), best);
            if (args[0].equals("cfs")) out = cfs(read(args[2]), best);
        }
        System.out.println(best[0]);
        System.out.print(out);
        if (args[0].equals("arff")) {
            Instances data = new Instances(Files.newBufferedReader(Paths.get(args[2])));
            System.out.println(data.numInstances() + " " + data.numAttributes() + " " + data.instance(0).stringValue(0));
        }
        if (args[0].equals("stem"))
            for (String word : Files.readAllLines(Paths.get(args[2])))
                System.out.println(new IteratedLovinsStemmer().stem(word));
    }
}
